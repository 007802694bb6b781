// After set-up, the hot calls allocate nothing for these types either.
#include "arrays/messages.hpp"
#include "field/interposition.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

TEST(AfterSetUp, ArraysAndTensorsNeedNoAllocation) {
  ScratchBus bus({.preallocate_bytes = 8 * kMiB});
  Publisher<lidar::Scan> scans = bus->publisher<lidar::Scan>("scan");
  Publisher<Tensor<float>> frames = bus->publisher<Tensor<float>>("frame");
  Reader<lidar::Scan> last_scan = bus->reader<lidar::Scan>("scan");
  Subscriber subscriber = bus->subscribe("frame");

  const std::size_t before = heap_calls();
  std::size_t seen = 0;
  for (const std::size_t count : {1U, 10U, 5000U}) {
    ASSERT_TRUE(scans.try_publish(scans.try_loan(count).value()));
    ASSERT_TRUE(frames.try_publish(frames.try_loan({count, 2}).value()));
    seen +=
        last_scan.read()->value.size() + subscriber.try_next()->view<Tensor<float>>().shape()[0];
  }
  EXPECT_EQ(heap_calls(), before);
  EXPECT_EQ(seen, 2 * 5011);
}

TEST(AfterSetUp, VersionsTakeTurnsOnAKeyAndConvertWithNoAllocation) {
  using control::Gains;
  ScratchBus bus({.preallocate_bytes = 8 * kMiB});
  const control::OldGains old{-7, 9, 0.5F};
  Publisher<> older = bus->publisher_as("gains", control::version<control::OldGains>());
  older.publish(object_bytes(old));
  Publisher<Gains> newer = bus->publisher<Gains>("gains");
  Reader<Gains> reader = bus->reader<Gains>("gains");

  const std::size_t before = heap_calls();
  std::int64_t sum = 0;
  for (int round = 0; round < 3; ++round) {
    sum += reader.read()->value.limit;
    ASSERT_TRUE(newer.try_publish(Gains()));
    sum += reader.read()->value.limit;
    ASSERT_TRUE(older.try_publish(object_bytes(old)));
  }
  EXPECT_EQ(heap_calls(), before);
  EXPECT_EQ(sum, 3 * 93);
}

}  // namespace
}  // namespace latchbus::test
