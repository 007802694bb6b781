// Memory follows use.
#include "growth/helpers.hpp"

namespace latchbus::test {
namespace {

using testing::SizeIs;

TEST(Memory, OfEachSubscriberIsAFewBytesAKey) {
  constexpr std::size_t kKeys = 6400;
  constexpr std::size_t kSubscribers = 10;
  ScratchBus bus(kNoHousekeeping);
  put_keys(*bus, kKeys);
  std::vector<Subscriber> subscribers;
  while (subscribers.size() < kSubscribers) subscribers.push_back(bus->subscribe("#"));
  for (Subscriber& subscriber : subscribers) EXPECT_EQ(count_updates(subscriber), kKeys);
  // A table of this size is rounded up to two chunks.
  EXPECT_LT(bus->stats().subscriber_bytes, kSubscribers * kKeys * 21);
}

TEST(Memory, OfRulesIsNotCountedAsSubscribers) {
  ScratchBus bus(kNoHousekeeping);
  for (std::size_t rule = 0; rule < 100; ++rule) bus->configure(numbered(rule), {.history = 2});
  EXPECT_EQ(bus->stats().used_bytes, 0);
}

TEST(Memory, OfAHistoryFollowsTheVersionsThatItKeeps) {
  ScratchBus bus(kNoHousekeeping);
  bus->configure("key", {.history = kMaxHistory});
  for (Seq seq = 1; seq <= 3000; ++seq) {
    bus->put("key", std::to_string(seq));
    if (seq != 1 && seq % 500 != 0) continue;
    EXPECT_LT(bus->stats().value_bytes, kKiB + seq * 160);
    EXPECT_THAT(bus->history("key"), SizeIs(seq));
  }
  for (Seq seq = 1; seq <= 3000; ++seq)
    ASSERT_EQ(text_of(bus->get("key", seq)), std::to_string(seq));
}

TEST(Memory, OfAHistoryStopsGrowingAtItsDepthAndLosesNoVersionOnTheWay) {
  constexpr std::size_t kDepth = 21;
  ScratchBus bus(kNoHousekeeping);
  bus->configure("key", {.history = kDepth});
  for (Seq seq = 1; seq <= 3 * kDepth; ++seq) {
    bus->put("key", patterned(2000, seq));
    const std::vector<Seq> kept = bus->history("key");
    ASSERT_THAT(kept, SizeIs(std::min(seq, kDepth)));
    ASSERT_EQ(text_of(bus->get("key", kept.front())), patterned(2000, kept.front()));
  }
  EXPECT_LT(bus->stats().value_bytes, kDepth * 3000);
}

}  // namespace
}  // namespace latchbus::test
