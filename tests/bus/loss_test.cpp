// What a full queue keeps, and that delivered plus missed is exactly what was offered.
#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "bus/helpers.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

struct Alarm {
  std::int64_t is_alert;
};
LATCHBUS_DESCRIBE(Alarm, is_alert);

std::vector<Seq> seqs_from(Subscriber& subscriber) {
  std::vector<Seq> seqs;
  for (const Update& update : drain(subscriber)) seqs.push_back(update.seq());
  return seqs;
}

TEST(Loss, AFullQueueKeepsTheNewestOfAnySize) {
  for (const std::size_t size : {8UL, 200UL, kMaxCopiedBytes, 5000UL}) {
    ScratchBus bus;
    Subscriber subscriber = bus->subscribe("key", {.queue_depth = 4});
    Publisher<> publisher = bus->publisher("key");
    for (Seq seq = 1; seq <= 100; ++seq) publisher.publish(patterned(size, seq));
    const std::vector<Update> updates = drain(subscriber);
    ASSERT_EQ(updates.size(), 4);
    for (Seq seq = 97; const Update& update : updates) {
      EXPECT_EQ(update.missed(), seq == 97 ? 96 : 0);
      EXPECT_EQ(update.text(), patterned(size, seq++));
    }
    EXPECT_EQ(subscriber.missed(), 96);
  }
}

TEST(Loss, AQueueThatIsFullByItsBytesKeepsTheNewestThoughTheBusHasRoomForAll) {
  ScratchBus bus({.preallocate_bytes = 32 * kMiB, .housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("#", {.queue_bytes = 3 * kMiB});
  bus->put("rare", patterned(kMiB, 0));
  for (Seq seq = 1; seq <= 10; ++seq) bus->put("key", patterned(kMiB, seq));
  EXPECT_THAT(seqs_from(subscriber), testing::UnorderedElementsAre(1, 9, 10));
  EXPECT_EQ(subscriber.missed(), 8);
}

TEST(Loss, RareMatchesOutlastAFloodOfOthers) {
  ScratchBus bus;
  Publisher<Alarm> publisher = bus->publisher<Alarm>("key");
  Subscriber paused = bus->subscribe("key", {.queue_depth = 4, .where = "is_alert == 1"});
  const Subscriber unfiltered = bus->subscribe("key", {.queue_depth = 4});
  for (int turn = 1; turn <= 35'000; ++turn) publisher.publish({turn % 10'000 == 0 ? 1 : 0});
  EXPECT_THAT(seqs_from(paused), ElementsAre(10'000, 20'000, 30'000));
  EXPECT_EQ(paused.missed(), 0);
}

TEST(Loss, AFilteredSubscriberCountsEachLostMatchAndNothingElse) {
  ScratchBus bus;
  Publisher<Alarm> publisher = bus->publisher<Alarm>("key");
  Subscriber subscriber = bus->subscribe("key", {.where = "is_alert == 1"});
  const auto alert = [&](int count) {
    for (; count > 0; --count) publisher.publish({1});
    publisher.publish({0});
  };
  alert(0);
  alert(4096 + 1000);
  ASSERT_TRUE(subscriber.try_next());
  alert(1001);
  EXPECT_EQ(1 + drain(subscriber).size(), 4097);
  EXPECT_EQ(subscriber.missed(), 2000);
  EXPECT_EQ(bus->stats().subscribers.at(0).missed, 2000);
}

TEST(Loss, AddingAFilterForgetsNone) {
  ScratchBus bus;
  Publisher<Alarm> publisher = bus->publisher<Alarm>("key");
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 4});
  for (int turn = 0; turn < 10; ++turn) publisher.publish({1});
  ASSERT_EQ(drain(subscriber).size(), 4);
  for (int turn = 0; turn < 10; ++turn) publisher.publish({1});
  subscriber.add_filter("is_alert == 1");
  for (int turn = 0; turn < 10; ++turn) publisher.publish({1});
  const std::size_t delivered = 4 + drain(subscriber).size();
  EXPECT_EQ(delivered + subscriber.missed(), 30);
  EXPECT_GE(subscriber.missed(), 18);
}

/// Follows keys that start empty, and checks each update's count against the numbers.
struct Tally {
  void note(const auto& update) {
    Seq& last = last_seqs[std::string(update.key())];
    ASSERT_GT(update.seq(), last);
    if (sees_all) {
      ASSERT_EQ(update.missed(), update.seq() - last - 1);
    }
    last = update.seq();
    ++delivered;
  }
  void take(std::size_t most) {
    subscriber.poll([&](const UpdateView& view) { note(view); }, most);
    if (const std::optional<Update> update = subscriber.try_next()) note(*update);
  }

  Subscriber subscriber;
  bool sees_all;
  std::map<std::string, Seq> last_seqs{};
  std::uint64_t delivered = 0;
};

TEST(Loss, AddsUpWhileWritersRaceOnSharedKeys) {
  constexpr std::size_t kRivals = 3;
  ScratchBus bus;
  std::vector<Tally> tallies;
  for (const std::size_t depth : {1, 7, 300}) {
    tallies.push_back({bus->subscribe("#", {.queue_depth = depth}), true});
    tallies.push_back(
        {bus->subscribe("#", {.queue_depth = depth, .where = "is_alert == 1"}), false});
  }
  std::atomic<std::uint64_t> published = 0;
  std::atomic<std::uint64_t> alerts = 0;
  std::atomic<std::size_t> running = kRivals;
  std::vector<std::jthread> writers;
  for (std::uint64_t seed = test_seed(); writers.size() < kRivals; ++seed) {
    writers.emplace_back([&, seed] {
      std::mt19937_64 random(seed);
      std::vector<Publisher<Alarm>> publishers;
      for (const char* key : {"a", "b", "c"}) publishers.push_back(bus->publisher<Alarm>(key));
      for (int turn = 0; turn < 3000; ++turn) {
        std::vector<Alarm> batch(random() % 4 == 0 ? 1 + random() % 20 : 1);
        for (Alarm& each : batch) alerts += each.is_alert = random() % 3 == 0 ? 1 : 0;
        publishers[random() % publishers.size()].publish_batch(batch);
        published += batch.size();
      }
      --running;
    });
  }
  for (std::mt19937_64 random(test_seed()); running != 0;)
    tallies[random() % tallies.size()].take(random() % 50);
  for (Tally& tally : tallies) {
    for (const Update& update : drain(tally.subscriber)) tally.note(update);
    EXPECT_EQ(tally.delivered + tally.subscriber.missed(), tally.sees_all ? published : alerts);
    if (tally.sees_all) {
      for (const auto& [key, seq] : tally.last_seqs) EXPECT_EQ(seq, bus->get(key).value().seq());
    }
  }
}

TEST(Loss, IsNoneUnderBackPressureForThoseWhoJoinDuringBatches) {
  ScratchBus bus;
  bus->publisher<std::uint64_t>("key").publish(1);
  std::jthread writer([&](const std::stop_token& stop) {
    Publisher<std::uint64_t> publisher =
        bus->publisher<std::uint64_t>("key", {.exclusive = true, .backpressure = true});
    std::array<std::uint64_t, 63> batch{};
    for (std::uint64_t number = 1; !stop.stop_requested();) {
      for (std::uint64_t& each : batch) each = ++number;
      publisher.publish_batch(batch);
    }
  });
  for (int round = 0; round < 50; ++round) {
    Subscriber subscriber = bus->subscribe("key", {.queue_depth = 100});
    Seq last = subscriber.next(kLongWait).value().seq();
    for (int count = 0; count < 300; ++count) {
      const Update update = subscriber.next(kLongWait).value();
      ASSERT_EQ(update.as<std::uint64_t>(), ++last);
    }
    ASSERT_EQ(subscriber.missed(), 0);
  }
}

TEST(Loss, OfKindsThatAreNotWantedNeverKeepsACallFromReturning) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key", {.kinds = Kind::erased});
  const std::jthread writer([&](const std::stop_token& stop) {
    Publisher<std::uint64_t> publisher = bus->publisher<std::uint64_t>("key");
    for (const std::array<std::uint64_t, 127> batch{}; !stop.stop_requested();)
      publisher.publish_batch(batch);
  });
  ASSERT_TRUE(eventually([&] { return bus->get("key").has_value(); }));
  for (int turn = 0; turn < 100; ++turn) EXPECT_FALSE(subscriber.try_next());
}

TEST(Claim, OnAKeysTypeLastsUntilItsLastPublisherCloses) {
  ScratchBus bus;
  for (const bool first_closes : {true, false}) {
    std::array<std::optional<Publisher<double>>, 2> publishers{bus->publisher<double>("key"),
                                                               bus.open().publisher<double>("key")};
    publishers[first_closes ? 0 : 1].reset();
    EXPECT_THAT(thrown_by([&] { bus->publisher<int>("key"); }), Fails(Errc::type_mismatch));
    publishers = {};
    EXPECT_NO_THROW(bus->publisher<int>("key"));
  }
}

}  // namespace
}  // namespace latchbus::test
