// When a subscriber's filters are few enough for publishers to run them.
#include <string>

#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

struct Gauge {
  std::int32_t height;
};
LATCHBUS_DESCRIBE(Gauge, height);

TEST(FilterScreens, ComeBackWhenTheFiltersAreFewAgain) {
  constexpr std::int32_t kFilters = 40;
  ScratchBus bus;
  Publisher<Gauge> publisher = bus->publisher<Gauge>("level");
  Subscriber subscriber = bus->subscribe("#", {.where = "height == 0"});
  for (std::int32_t height = 1; height < kFilters; ++height) {
    subscriber.add_filter("height == " + std::to_string(height));
  }
  for (FilterId id = 0; id < kFilters - 2; ++id) ASSERT_TRUE(subscriber.remove_filter(id));

  publisher.publish(Gauge{0});
  EXPECT_FALSE(is_readable(subscriber.fd()));
  publisher.publish(Gauge{kFilters - 1});
  EXPECT_THAT(subscriber.try_next().value().matches(), testing::ElementsAre(kFilters - 1));
}

}  // namespace
}  // namespace latchbus::test
