// What a subscriber is given, and in what order.
#include <map>
#include <thread>

#include "helpers.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// Each ready update as "+key=text" (created), "key=text" or "-key", with " (missed N)" if any
/// were.
std::vector<std::string> heard(Subscriber& subscriber) {
  std::vector<std::string> lines;
  for (const Update& update : drain(subscriber)) {
    std::string line;
    if (update.kind() != Kind::updated) line += update.kind() == Kind::created ? '+' : '-';
    line += update.key();
    if (update.kind() != Kind::erased) line.append("=").append(update.text());
    if (update.missed() != 0) line += " (missed " + std::to_string(update.missed()) + ")";
    lines.push_back(line);
  }
  return lines;
}

TEST(Subscriber, GetsCurrentValuesFirstAndKnowsWhenTheyAreIn) {
  ScratchBus bus;
  bus->put("a/2", "old");
  bus->put("a/2", "two");
  bus->put("a/1", "one");
  bus->put("b", "other");
  Subscriber subscriber = bus->subscribe("a/+");
  bus->put("a/1", "uno");
  bus->put("a/3", "three");
  bus->erase("a/2");

  EXPECT_EQ(subscriber.try_next()->text(), "one");
  EXPECT_FALSE(subscriber.caught_up());
  EXPECT_EQ(subscriber.try_next()->text(), "two");
  EXPECT_TRUE(subscriber.caught_up());
  EXPECT_THAT(heard(subscriber), ElementsAre("a/1=uno", "+a/3=three", "-a/2"));
  EXPECT_TRUE(bus->subscribe("nothing").caught_up());
}

TEST(Subscriber, GetsMoreCurrentValuesThanItsQueueOrQuotaHolds) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB});
  for (int index = 0; index < 40; ++index) bus->put(std::to_string(index), patterned(kMiB, 1));
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 8});
  bus->put("9", "newer");
  std::map<std::string, std::size_t> sizes;
  while (!subscriber.caught_up()) {
    const Update update = subscriber.try_next().value();
    EXPECT_TRUE(sizes.emplace(update.key(), update.size()).second);
  }
  EXPECT_EQ(sizes.size(), 40);
  EXPECT_EQ(sizes["9"], 5);
  EXPECT_FALSE(subscriber.try_next());
}

TEST(Subscriber, CanStartFromNow) {
  ScratchBus bus;
  bus->put("a", "before");
  Subscriber subscriber = bus->subscribe("#", {.start = Start::now});
  EXPECT_THAT(heard(subscriber), IsEmpty());
  bus->put("a", "after");
  bus->put("b", "new");
  EXPECT_THAT(heard(subscriber), ElementsAre("a=after", "+b=new"));
}

TEST(Subscriber, HearsOnceOfAKeyThatSeveralOfItsPatternsTake) {
  ScratchBus bus;
  bus->put("a/x", "1");
  bus->put("c/x", "2");
  Subscriber subscriber = bus->subscribe({"a/#", "a/+", "b"});
  bus->put("a/y", "3");
  bus->put("b", "4");
  EXPECT_THAT(heard(subscriber), ElementsAre("+a/x=1", "+a/y=3", "+b=4"));
  subscriber.add("+/x");
  EXPECT_FALSE(subscriber.caught_up());
  bus->put("a/x", "5");
  EXPECT_THAT(heard(subscriber), ElementsAre("+c/x=2", "a/x=5"));
}

TEST(Subscriber, WhilePausedGetsAWholeBurstOfItsDepthInOrder) {
  ScratchBus bus;
  for (const std::size_t size : {8UL, 96UL, 500UL}) {
    Subscriber subscriber = bus->subscribe("#", {.start = Start::now});
    Child writer([&](const Channel&) {
      Bus own = bus.open();
      for (std::size_t index = 0; index < 4096; ++index) {
        own.put(std::to_string(index % 7), patterned(size, index));
      }
    });
    ASSERT_EQ(writer.wait(), 0);
    EXPECT_EQ(bus->stats().subscribers.at(0).lag, 4096);
    const std::vector<Update> updates = drain(subscriber);
    ASSERT_EQ(updates.size(), 4096);
    for (std::size_t index = 0; index < updates.size(); ++index) {
      ASSERT_EQ(updates[index].text(), patterned(size, index));
    }
    EXPECT_EQ(subscriber.missed(), 0);
  }
}

TEST(Subscriber, OnOverflowCountsWhatItMissedAndKeepsEachLastValue) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 2});
  for (int value = 1; value <= 10; ++value) bus->put("a", std::to_string(value));
  bus->put("b", "1");
  bus->put("b", "2");
  EXPECT_THAT(heard(subscriber), ElementsAre("+a=10 (missed 9)", "+b=1", "b=2"));
  for (int value = 3; value <= 5; ++value) bus->put("b", std::to_string(value));
  bus->erase("b");
  EXPECT_THAT(heard(subscriber), ElementsAre("b=5 (missed 2)", "-b"));
  EXPECT_EQ(subscriber.missed(), 11);
  EXPECT_EQ(bus->stats().subscribers.at(0).missed, 11);
}

TEST(Subscriber, QueuesNoMoreLargeValuesThanItsQuota) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("frame", {.queue_bytes = 4 * kMiB - 1});
  for (Seq seq = 1; seq <= 20; ++seq) bus->put("frame", patterned(kMiB, seq));
  // The key itself keeps the last of the three.
  const Stats stats = bus->stats();
  EXPECT_EQ(stats.subscribers.at(0).queued_bytes / 3, stats.retained_bytes / 2);
  EXPECT_LT(stats.subscribers.at(0).queued_bytes, 4 * kMiB);
  EXPECT_EQ(stats.subscribers.at(0).lag, 3);
  std::vector<Seq> numbers;
  for (const Update& update : drain(subscriber)) {
    numbers.push_back(update.seq());
    EXPECT_TRUE(update.text() == patterned(kMiB, update.seq()));
  }
  EXPECT_THAT(numbers, ElementsAre(18, 19, 20));
  EXPECT_EQ(bus->stats().retained_bytes, 0);
}

TEST(Subscriber, IsChargedForTheWholeOfALoanThatShrank) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB});
  const Subscriber stalled = bus->subscribe("frame");
  Publisher<> camera = bus->publisher("frame");
  for (int frame = 0; frame < 100; ++frame) {
    Loan loan = camera.loan(2 * kMiB);
    loan.shrink(kMaxCopiedBytes + 1);
    camera.publish(std::move(loan));
  }
  EXPECT_LE(bus->stats().retained_bytes, 8 * kMiB);
}

TEST(Subscriber, ThatKeepsUpMissesNothingOnABusTooSmallForAllItsQueues) {
  ScratchBus bus({.capacity_bytes = 8 * kMiB});
  Subscriber subscriber = bus->subscribe("#");
  std::vector<Publisher<>> publishers;
  publishers.reserve(20);
  for (int index = 0; index < 20; ++index) {
    publishers.push_back(
        bus.open().publisher(std::to_string(index), {.backpressure = index >= 10}));
    for (int count = 0; count < 50; ++count) ASSERT_TRUE(publishers.back().try_publish("x"));
  }
  EXPECT_EQ(drain(subscriber).size(), 20 * 50);
}

TEST(Subscriber, ThatIsStalledPinsOnlyItsOwnValuesAmongHundredsOfOthers) {
  ScratchBus bus;
  Subscriber stalled = bus->subscribe("slow");
  std::vector<Subscriber> others;
  others.reserve(256);
  for (int count = 0; count < 256; ++count)
    others.push_back(bus->subscribe(count < 255 ? "x" : "fast"));
  for (Seq seq = 1; seq <= 3; ++seq) {
    bus->put("slow", patterned(kMiB, seq));
    for (int frame = 0; frame < 10; ++frame) {
      bus->put("fast", patterned(kMiB, 0));
      ASSERT_TRUE(others.back().try_next());
    }
  }
  EXPECT_LT(bus->stats().retained_bytes, 3 * kMiB);
  for (Seq seq = 1; seq <= 3; ++seq)
    EXPECT_TRUE(stalled.try_next()->text() == patterned(kMiB, seq));
}

TEST(Subscriber, GetsEachKeyAndEachThreadInOrderFromRacingWriters) {
  struct Counted {
    int thread;
    int count;
  };
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 64});
  std::vector<std::jthread> writers;
  writers.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    writers.emplace_back([&, thread] {
      std::array publishers{bus->publisher<Counted>("a", {.backpressure = true}),
                            bus->publisher<Counted>("b", {.backpressure = true})};
      for (int count = 1; count <= 5000; ++count) publishers[count % 2].publish({thread, count});
    });
  }
  std::map<std::string, Seq> last_seq;
  std::array<int, 3> last_count{};
  for (int left = 15'000; left > 0; --left) {
    const Update update = subscriber.next(kLongWait).value();
    EXPECT_EQ(update.seq(), ++last_seq[std::string(update.key())]);
    EXPECT_EQ(update.as<Counted>().count, ++last_count.at(update.as<Counted>().thread));
  }
}

TEST(Subscriber, JoiningBesideAFlatOutWriterAccountsForEveryLaterVersion) {
  ScratchBus bus;
  const std::jthread writer([&](const std::stop_token& stop) {
    Publisher<int> publisher = bus->publisher<int>("key");
    while (!stop.stop_requested()) publisher.publish(0);
  });
  for (int round = 0; round < 200; ++round) {
    Subscriber subscriber = bus->subscribe("key", {.queue_depth = 16});
    Seq last = subscriber.next(kLongWait).value().seq();
    for (int count = 0; count < 50; ++count) {
      const Update update = subscriber.next(kLongWait).value();
      ASSERT_EQ(update.seq(), last + update.missed() + 1);
      last = update.seq();
    }
  }
}

TEST(Subscriber, ThatHoldsTooMuchLosesNothingByTheError) {
  ScratchBus bus({.capacity_bytes = 32 * kMiB});
  Subscriber subscriber = bus->subscribe("key");
  std::vector<Update> held;
  Seq seq = 0;
  const auto hoard = [&] {
    for (;;) {
      seq = bus->put("key", patterned(kMiB, 1));
      held.push_back(subscriber.try_next().value());
    }
  };
  EXPECT_THAT(thrown_by(hoard), Fails(Errc::limit));
  held.clear();
  EXPECT_EQ(subscriber.try_next().value().seq(), seq);
}

TEST(Subscriber, GetsTheWholeOfTheDeepestQueueThatIsAccepted) {
  ScratchBus bus({.capacity_bytes = 17 * kMiB});
  Subscriber subscriber = bus->subscribe("#", {.queue_depth = 32768});
  for (int count = 0; count < 32768; ++count) bus->put("key", "x");
  EXPECT_EQ(drain(subscriber).size(), 32768);
}

TEST(Subscriber, RefusesOptionsThatCannotBeApplied) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB});
  EXPECT_THAT(thrown_by([&] { return bus->subscribe("#", {.queue_depth = 0}); }),
              Fails(Errc::invalid_argument));
  EXPECT_THAT(thrown_by([&] { return bus->subscribe("#", {.queue_depth = 65536}); }),
              Fails(Errc::conflict, {"8 MiB", "16 MiB"}));
  EXPECT_THAT(
      thrown_by([&] { return bus->subscribe("#", {.start = Start::now, .known = {{"a", 1}}}); }),
      Fails(Errc::invalid_argument, {"Start::now"}));
  EXPECT_THAT(thrown_by([&] { return bus->subscribe(std::vector<std::string>{}); }),
              Fails(Errc::invalid_argument));
  EXPECT_THAT(bus->stats().subscribers, IsEmpty());
}

TEST(Subscriber, FarBehindOnErasesIsToldToStartAfresh) {
  ScratchBus bus({.capacity_bytes = 16 * kMiB, .housekeeping_thread = false});
  bus->put("stays", "1");
  Subscriber subscriber = bus->subscribe("#");
  const int descriptor = subscriber.fd();
  for (int index = 0; index < 100'000; ++index) {
    bus->put(std::to_string(index), "x");
    bus->erase(std::to_string(index));
  }
  EXPECT_LT(bus->stats().file_bytes, 8 * kMiB);
  EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }), Fails(Errc::lagged, {"restart()"}));
  EXPECT_THAT(thrown_by([&] { subscriber.next(kLongWait); }), Fails(Errc::lagged));
  subscriber.restart();
  bus->put("stays", "2");
  EXPECT_THAT(heard(subscriber), ElementsAre("+stays=1", "stays=2"));
  EXPECT_EQ(subscriber.fd(), descriptor);
}

TEST(Subscriber, OfTheLatestFindsAQuietKeyInTheFloodThatItSkips) {
  ScratchBus bus;
  bus->put("quiet", "");
  Subscriber subscriber = bus->subscribe("#", {.delivery = Delivery::latest, .start = Start::now});
  Publisher<std::uint64_t> busy = bus->publisher<std::uint64_t>("busy");
  // Lengths that put the tail at many places in its term.
  for (std::uint64_t length = 1; length < 6000; length += 97) {
    for (std::uint64_t count = 0; count < length; ++count) busy.publish(count);
    const Seq quiet = bus->put("quiet", std::to_string(length));
    const Seq last = busy.publish(length);
    std::map<std::string, Seq> taken;
    for (const Update& update : drain(subscriber)) {
      ASSERT_TRUE(taken.emplace(update.key(), update.seq()).second);
    }
    ASSERT_EQ(taken, (std::map<std::string, Seq>{{"busy", last}, {"quiet", quiet}}));
  }
}

TEST(Subscriber, OfTheLatestStaysInStepWhileItSkipsAFloodThatGoesOn) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.delivery = Delivery::latest});
  constexpr std::uint64_t kBursts = 300;
  constexpr std::uint64_t kEach = 1000;
  const std::jthread flooder([&] {
    Publisher<std::uint64_t> busy = bus->publisher<std::uint64_t>("busy");
    for (std::uint64_t burst = 1; burst <= kBursts; ++burst) {
      for (std::uint64_t count = 0; count < kEach; ++count) busy.publish(count);
      bus->put("quiet", std::to_string(burst));
    }
  });
  std::uint64_t delivered = 0;
  std::map<std::string, Seq, std::less<>> last{{"busy", 0}, {"quiet", 0}};
  while (last["busy"] < kBursts * kEach || last["quiet"] < kBursts) {
    const Update update = subscriber.next().value();
    Seq& seq = last.find(update.key())->second;
    ASSERT_EQ(update.seq(), seq + update.missed() + 1);
    seq = update.seq();
    // Falls behind now and then.
    if (++delivered % 4 == 0) std::this_thread::yield();
  }
  EXPECT_EQ(delivered + subscriber.missed(), kBursts * (kEach + 1));
}

TEST(Latest, GivesEachChangedKeyOnceWithItsLastValue) {
  ScratchBus bus;
  for (int index = 0; index < 10'000; ++index) bus->put("k/" + std::to_string(index), "0");
  Subscriber subscriber = bus->subscribe("k/#", {.delivery = Delivery::latest});
  EXPECT_EQ(drain(subscriber).size(), 10'000);
  for (int value = 1; value <= 100; ++value) bus->put("k/9999", std::to_string(value));
  bus->put("k/5", "1");
  bus->erase("k/7");
  bus->put("k/new", "1");
  EXPECT_EQ(bus->stats().subscribers.at(0).lag, 4);
  EXPECT_THAT(heard(subscriber),
              UnorderedElementsAre("k/9999=100 (missed 99)", "k/5=1", "-k/7", "+k/new=1"));
}

TEST(Latest, AFastKeyDoesNotStarveTheOthers) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#", {.delivery = Delivery::latest});
  for (int index = 0; index < 200; ++index) bus->put(std::to_string(index), "x");
  std::map<std::string, int> counts;
  for (int step = 0; step < 210; ++step) {
    bus->put("0", "again");
    ++counts[std::string(subscriber.try_next()->key())];
  }
  EXPECT_EQ(counts.size(), 200);
}

TEST(Known, ASubscriberThatBringsHashesGetsOnlyTheDifference) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  const std::string long_key(300, 'g');
  for (const std::string key : {"same", "changed", "erased", long_key.c_str()})
    bus->put(key, "old");
  const std::vector<KeyHash> known = bus->changes_since({}).keys;
  bus->put("same", "passing");
  bus->put("same", "old");
  bus->put("changed", "new");
  bus->put("added", "new");
  bus->erase(long_key);
  drop_erased_keys(*bus);
  bus->erase("erased");
  for (const Delivery delivery : {Delivery::every, Delivery::latest}) {
    Subscriber subscriber = bus->subscribe("#", {.delivery = delivery, .known = known});
    EXPECT_THAT(heard(subscriber),
                UnorderedElementsAre("changed=new", "+added=new", "-erased", "-" + long_key));
  }
  Subscriber narrow = bus->subscribe("same", {.known = known});
  bus->put("same", "later");
  EXPECT_THAT(heard(narrow), ElementsAre("same=later"));
}

TEST(Kinds, ChooseWhichChangesAreHeardWithoutCountingTheRestAsMissed) {
  ScratchBus bus;
  Subscriber births = bus->subscribe("orders/#", {.kinds = Kind::created});
  Subscriber ends = bus->subscribe("orders/#", {.kinds = Kind::updated | Kind::erased});
  bus->put("orders/1", "a");
  bus->put("orders/1", "b");
  bus->erase("orders/1");
  bus->put("orders/1", "c");
  bus->put("orders/1", "d");
  EXPECT_THAT(heard(births), ElementsAre("+orders/1=a", "+orders/1=c"));
  EXPECT_THAT(heard(ends), ElementsAre("orders/1=b", "-orders/1", "orders/1=d"));
}

TEST(Kinds, CurrentValuesThatAreNotWantedAreNotWaitedFor) {
  ScratchBus bus;
  bus->put("key", "a");
  Subscriber subscriber = bus->subscribe("#", {.kinds = Kind::updated, .known = {{"gone", 1}}});
  EXPECT_TRUE(subscriber.caught_up());
  bus->put("key", "b");
  EXPECT_THAT(heard(subscriber), ElementsAre("key=b"));
}

TEST(KeysOnly, DeliversKeyKindAndNumberAndKeepsNoValueAlive) {
  ScratchBus bus;
  bus->put("key", patterned(kMiB, 0));
  Subscriber subscriber = bus->subscribe("#", {.keys_only = true});
  for (const std::size_t size : {kMiB, 8UL, 90UL, kMiB}) bus->put("key", patterned(size, 1));
  EXPECT_EQ(bus->stats().retained_bytes, 0);
  const std::vector<Update> notices = drain(subscriber);
  ASSERT_EQ(notices.size(), 5);
  for (Seq seq = 1; seq <= 5; ++seq) {
    const Update& notice = notices[seq - 1];
    EXPECT_EQ(std::tuple(notice.key(), notice.seq(), notice.size(), notice.hash()),
              std::tuple("key", seq, 0, 0));
    EXPECT_EQ(notice.kind(), seq == 1 ? Kind::created : Kind::updated);
  }
  EXPECT_EQ(bus->stats().processes.at(0).held_bytes, 0);
}

}  // namespace
}  // namespace latchbus::test
