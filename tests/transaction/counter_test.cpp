#include <limits>
#include <set>
#include <thread>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();

TEST(Add, StartsAnAbsentKeyAsAnInt64) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("count");
  EXPECT_EQ(bus->add("count"), 1);
  EXPECT_EQ(bus->add("count", -5), -4);
  EXPECT_EQ(bus->get("count")->as<std::int64_t>(), -4);
  EXPECT_EQ(drain(subscriber).size(), 2U);
  bus->erase("count");
  EXPECT_EQ(bus->add("count", 7), 7);
}

TEST(Add, KeepsTheFormThatTheKeyHas) {
  ScratchBus bus;
  for (const std::string text : {"41", "+41", " 41\r\n", "0041"}) {
    bus->put("text", text);
    EXPECT_EQ(bus->add("text"), 42);
    EXPECT_EQ(text_of(bus->get("text")), "42");
  }
  const Publisher<std::uint16_t> claim = bus->publisher<std::uint16_t>("small");
  EXPECT_EQ(bus->add("small", 65535), 65535);
  EXPECT_EQ(bus->get("small")->as<std::uint16_t>(), 65535);
  bus->publisher<long long>("long").publish(5);
  EXPECT_EQ(bus->add("long", -6), -1);
}

TEST(Add, RefusesOverflowAndChangesNothing) {
  ScratchBus bus;
  bus->add("wide", kMost);
  bus->put("text", std::to_string(-kMost));
  bus->put("huge", "99999999999999999999");
  bus->publisher<std::uint8_t>("byte").publish(0);
  bus->publisher<std::uint64_t>("unsigned").publish(kMost);
  for (const auto& [key, amount] : std::vector<std::pair<std::string, int>>{
           {"wide", 1}, {"text", -2}, {"huge", 1}, {"byte", -1}, {"byte", 256}, {"unsigned", 1}}) {
    const std::function<void()> add = [&bus, name = key, more = amount] { bus->add(name, more); };
    EXPECT_THAT(thrown_by(add), Fails(Errc::limit, {"overflow", key}));
    EXPECT_EQ(bus->get(key)->seq(), 1U);
  }
}

TEST(Add, RefusesWhatIsNoInteger) {
  ScratchBus bus;
  for (const std::string text : {"", " ", "1.5", "1 2", "+-1", "0x10", "12345678x"}) {
    bus->put("text", text);
    EXPECT_THAT(thrown_by([&] { bus->add("text"); }),
                Fails(Errc::type_mismatch, {"'text'", "no integer"}));
    EXPECT_EQ(text_of(bus->get("text")), text);
  }
  bus->publisher<double>("real").publish(1);
  EXPECT_THAT(thrown_by([&] { bus->add("real"); }), Fails(Errc::type_mismatch, {"double"}));
  const auto exclusive = bus->publisher<std::int64_t>("mine", {.exclusive = true});
  EXPECT_THAT(thrown_by([&] { bus->add("mine"); }), Fails(Errc::exclusive));
}

TEST(Add, GivesEachOfManyRivalsItsOwnSum) {
  constexpr int kEach = 2000;
  ScratchBus bus({.lock_timeout = kLongWait});
  std::array<std::vector<std::int64_t>, 3> sums;
  {
    std::vector<std::jthread> rivals;
    rivals.reserve(sums.size());
    for (std::vector<std::int64_t>& own : sums) {
      rivals.emplace_back([&] {
        for (int turn = 0; turn < kEach; ++turn) own.push_back(bus->add("count"));
      });
    }
  }
  std::set<std::int64_t> all;
  for (const std::vector<std::int64_t>& own : sums) all.insert(own.begin(), own.end());
  EXPECT_EQ(all.size(), sums.size() * kEach);
  EXPECT_EQ(*all.rbegin(), std::ssize(all));
}

}  // namespace
}  // namespace latchbus::test
