// The memory that many writers, subscribers and topics take.
#include <barrier>
#include <latch>
#include <thread>

#include "bus/helpers.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

constexpr int kWriters = 200;

std::vector<Subscriber> subscribe_many(Bus& bus, std::size_t count, const std::string& pattern) {
  std::vector<Subscriber> subscribers;
  while (subscribers.size() < count) subscribers.push_back(bus.subscribe(pattern));
  return subscribers;
}

/// Runs `body(publisher)` in many threads at once, each with a key of its own.
std::vector<std::jthread> start_writers(Bus& bus, const std::function<void(Publisher<>&)>& body) {
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int index = 0; index < kWriters; ++index) {
    writers.emplace_back([&bus, body, index] {
      Publisher<> publisher = bus.publisher("topic/" + std::to_string(index));
      body(publisher);
    });
  }
  return writers;
}

TEST(Crowd, OfQuietTopicsIsSmallAndLeavesNothingOnceRead) {
  // `maintain` would not wait for a thread that is part-way through the same work.
  ScratchBus bus({.housekeeping_thread = false});
  std::vector<Subscriber> subscribers;
  while (subscribers.size() < 500) {
    subscribers.push_back(bus->subscribe("topic/" + std::to_string(subscribers.size())));
  }
  for (int index = 0; index < 500; ++index) bus->publisher("topic/" + std::to_string(index));
  const std::size_t before = bus->stats().subscriber_bytes;
  {
    Bus writer = bus.open();
    for (int index = 0; index < 500; ++index) writer.put("topic/" + std::to_string(index), "x");
  }
  bus->maintain();
  EXPECT_LT(bus->stats().file_bytes, 16 * kMiB);
  EXPECT_GT(bus->stats().subscriber_bytes, before);
  for (Subscriber& subscriber : subscribers) ASSERT_EQ(drain(subscriber).size(), 1);
  bus->maintain();
  EXPECT_LE(bus->stats().subscriber_bytes, before);
}

TEST(Crowd, ThatKeepsUpTakesLittleAndMissesNothing) {
  const int rounds = is_torture() ? 8 : 3;
  ScratchBus bus;
  std::vector<Subscriber> subscribers = subscribe_many(*bus, 50, "topic/#");
  std::barrier step(kWriters + 1);
  const std::vector<std::jthread> writers = start_writers(*bus, [&](Publisher<>& publisher) {
    for (int round = 0; round < rounds; ++round) {
      for (const std::size_t size : {8, 200, 1000, 3000}) publisher.publish(patterned(size, 1));
      step.arrive_and_wait();
      step.arrive_and_wait();
    }
  });
  for (int round = 0; round < rounds; ++round) {
    step.arrive_and_wait();
    for (Subscriber& subscriber : subscribers) EXPECT_EQ(count_updates(subscriber), 4 * kWriters);
    step.arrive_and_wait();
  }
  EXPECT_LT(bus->stats().file_bytes, 64 * kMiB);
}

TEST(Crowd, OfWritersThatRaceKeepsAStalledSubscriberWithinItsQuota) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB, .housekeeping_thread = false});
  std::vector<Subscriber> stalled = subscribe_many(*bus, 5, "topic/#");
  std::latch start(kWriters);
  std::barrier step(kWriters + 1);
  std::vector<std::jthread> writers = start_writers(*bus, [&](Publisher<>& publisher) {
    const std::string value = patterned(1000, 1);
    start.arrive_and_wait();
    for (int turn = 0; turn < 500; ++turn) publisher.publish(value);
    step.arrive_and_wait();
    step.arrive_and_wait();
  });
  // While the writers live, since maintenance drops much of what they leave unread.
  step.arrive_and_wait();
  constexpr std::size_t kAlwaysAllowed = 16 * kKiB;
  EXPECT_LE(bus->stats().subscriber_bytes, 32 * kMiB + kWriters * kAlwaysAllowed);
  step.arrive_and_wait();
  writers.clear();
  EXPECT_LE(bus->stats().subscriber_bytes, 32 * kMiB);
  EXPECT_NO_THROW(bus->put("other", std::string(8 * kMiB, 'x')));
  const std::size_t delivered = count_updates(stalled.front());
  EXPECT_EQ(delivered + stalled.front().missed(), 500 * kWriters);
}

TEST(Crowd, OfSixteenThousandSubscribersAllHear) {
  ScratchBus bus;
  std::vector<Subscriber> subscribers;
  while (subscribers.size() < 16'000) {
    subscribers.push_back(bus->subscribe("topic/" + std::to_string(subscribers.size() % 100)));
  }
  for (int index = 0; index < 100; ++index) bus->put("topic/" + std::to_string(index), "x");
  for (Subscriber& subscriber : subscribers) ASSERT_EQ(count_updates(subscriber), 1);
}

}  // namespace
}  // namespace latchbus::test
