// Publishers, subscribers and readers remember look-ups from one call to the next. Each test gets
// them onto their fast paths, and then changes something under them.
#include <thread>

#include "bus/helpers.hpp"
#include "support/child.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using testing::ElementsAre;

struct Level {
  int value;
};
LATCHBUS_DESCRIBE(Level, value);

void warm_up(Publisher<Level>& publisher) {
  for (int turn = 0; turn < 3; ++turn) publisher.publish({0});
}

std::vector<int> levels_from(Subscriber& subscriber) {
  std::vector<int> levels;
  for (const Update& update : drain(subscriber)) levels.push_back(update.as<Level>().value);
  return levels;
}

TEST(FastPath, APublisherNoticesSubscribersComingGoingAndRestarting) {
  ScratchBus bus;
  Publisher<Level> publisher = bus->publisher<Level>("key");
  std::vector<Subscriber> subscribers;
  for (int count = 1; count <= 12; ++count) {
    warm_up(publisher);
    subscribers.push_back(bus->subscribe("key"));
    if (count % 3 == 0) subscribers.front().restart();
    if (count % 5 == 0) subscribers.erase(subscribers.begin() + 1);
    for (Subscriber& subscriber : subscribers) drain(subscriber);
    publisher.publish({count});
    publisher.publish({-count});
    for (Subscriber& subscriber : subscribers) {
      ASSERT_THAT(levels_from(subscriber), ElementsAre(count, -count));
    }
  }
}

TEST(FastPath, APublisherAndASubscriberNoticeAFilter) {
  ScratchBus bus;
  Publisher<Level> publisher = bus->publisher<Level>("key");
  Subscriber subscriber = bus->subscribe("key");
  warm_up(publisher);
  drain(subscriber);
  subscriber.add_filter("value > 1");
  publisher.publish({1});
  EXPECT_EQ(bus->stats().subscribers.at(0).lag, 0) << "the publisher should have withheld it";
  publisher.publish({2});
  EXPECT_THAT(levels_from(subscriber), ElementsAre(2));
}

TEST(FastPath, APublisherNoticesHistoryAnEraseAndAnExclusiveRival) {
  ScratchBus bus;
  Publisher<Level> publisher = bus->publisher<Level>("key");
  warm_up(publisher);
  bus->erase("key");
  publisher.publish({1});
  EXPECT_EQ(bus->stats().keys, 1);

  warm_up(publisher);
  {
    const Publisher<Level> rival = bus->publisher<Level>("key", {.exclusive = true});
    EXPECT_EQ(publisher.try_publish({2}).error(), Errc::exclusive);
  }

  warm_up(publisher);
  bus->configure("key", {.history = 3});
  const Seq seq = publisher.publish({3});
  publisher.publish({4});
  EXPECT_EQ(bus->get("key", seq).value().as<Level>().value, 3);
}

TEST(FastPath, APublisherNoticesAStream) {
  StoredBus bus;
  Publisher<Level> publisher = bus->publisher<Level>("key");
  warm_up(publisher);
  Durable durable = bus->stream("levels", {.pattern = "key"}).durable("all");
  publisher.publish({1});
  EXPECT_EQ(durable.try_next().value().as<Level>().value, 1);
}

// A writer stores to lines ahead of its tail, and the terms next to its own are full of unread
// frames.
TEST(FastPath, APublisherLeavesUnreadFramesWholeAsItsRingGoesRound) {
  constexpr std::uint32_t kDepth = 256;
  for (const std::size_t size : {32U, 96U, 160U, 224U, 1024U}) {
    ScratchBus bus;
    Subscriber subscriber = bus->subscribe("key", {.queue_depth = kDepth});
    auto publisher = bus->publisher("key", {.exclusive = true, .backpressure = true});
    const auto value = [&](std::size_t number) {
      return std::string(size, static_cast<char>('a' + number % 26));
    };
    for (std::size_t number = 0; number < kDepth; ++number) publisher.publish(value(number));
    for (std::size_t number = 0; number < 20 * kDepth; ++number) {
      ASSERT_EQ(subscriber.try_next().value().text(), value(number)) << size;
      publisher.publish(value(number + kDepth));
    }
  }
}

TEST(FastPath, ScansSeeEachChange) {
  ScratchBus bus;
  Publisher<Level> publisher = bus->publisher<Level>("key");
  WatchSet set = bus->watch({"key"});
  warm_up(publisher);
  for (int value = 1; value < 5; ++value) {
    publisher.publish({value});
    EXPECT_EQ(set.scan().size(), 1);
    publisher.publish({value});
    EXPECT_EQ(set.scan().size(), 0);
  }
}

TEST(FastPath, APublisherMayMoveBetweenThreadsAndShareAQueue) {
  ScratchBus bus;
  Publisher<Level> first = bus->publisher<Level>("first");
  Publisher<Level> second = bus->publisher<Level>("second");
  Subscriber subscriber = bus->subscribe("#");
  std::vector<int> expected;
  const auto publish_some = [&] {
    for (int turn = 0; turn < 6; ++turn) {
      expected.push_back(static_cast<int>(expected.size()));
      (turn % 3 == 0 ? second : first).publish({expected.back()});
    }
  };
  publish_some();
  std::jthread(publish_some).join();
  publish_some();
  EXPECT_EQ(levels_from(subscriber), expected);
}

TEST(FastPath, ASubscriberNamesTheKeyThatTookAnErasedOnesPlace) {
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  Subscriber subscriber = bus->subscribe("keys/#");
  for (const std::string& key :
       {std::string("keys/old"), std::string("keys/newer"), "keys/" + std::string(200, 'l')}) {
    for (int turn = 0; turn < 4; ++turn) {
      bus->put(key, "value");
      EXPECT_EQ(subscriber.try_next().value().key(), key);
    }
    bus->erase(key);
    EXPECT_EQ(subscriber.try_next().value().kind(), Kind::erased);
    drop_erased_keys(*bus);
  }
}

TEST(FastPath, AReaderNoticesANewValueAnEraseAndAnotherType) {
  using Wide = std::array<std::uint8_t, 61>;
  ScratchBus bus({.capacity_bytes = kSmallCapacity});
  Reader<Wide> reader = bus->reader<Wide>("key");
  for (std::uint8_t turn = 1; turn < 4; ++turn) {
    Wide wide{};
    wide.fill(turn);
    const Seq seq = bus->publisher<Wide>("key").publish(wide);
    for (int look = 0; look < 2; ++look) {
      const Sample<Wide> sample = reader.read().value();
      const Value value = bus->get("key").value();
      EXPECT_EQ(std::tuple(sample.value, sample.seq, sample.time, sample.writer),
                std::tuple(wide, seq, value.time(), value.writer()));
    }
    bus->erase("key");
    if (turn == 2) drop_erased_keys(*bus);
    EXPECT_FALSE(reader.read());
  }
  bus->publisher<Level>("key").publish({1});
  for (int look = 0; look < 2; ++look) {
    EXPECT_THAT(thrown_by([&] { reader.read(); }), Fails(Errc::type_mismatch));
  }
}

struct Later;
struct HasAReader {
  Reader<Later> reader;
};
struct Later {
  const int level;
};

TEST(FastPath, AReaderTakesATypeThatIsDeclaredLaterAndCannotBeAssigned) {
  ScratchBus bus;
  bus->publisher<Later>("first").publish({1});
  bus->publisher<Later>("second").publish({2});
  HasAReader holder{bus->reader<Later>("first")};
  Reader<Later> other = bus->reader<Later>("second");
  ASSERT_TRUE(holder.reader.read() && other.read());
  holder.reader = std::move(other);
  EXPECT_EQ(holder.reader.read().value().value.level, 2);
}

TEST(FastPath, ABatchOfUpdatesKeepsAThreadsOrderAcrossAttachments) {
  ScratchBus bus;
  Bus other = bus.open();
  Subscriber subscriber = bus->subscribe("#");
  std::vector<std::string> published;
  for (const char* key : {"a", "b", "a", "a", "a", "b", "a"}) {
    (*key == 'a' ? *bus : other).put(published.emplace_back(key), "");
  }
  std::array<Update, 7> updates;
  ASSERT_EQ(subscriber.try_next(updates), updates.size());
  EXPECT_TRUE(std::ranges::equal(updates, published, {}, &Update::key));
}

TEST(FastPath, AllNoticeAForkAMoveAndTheBusBeingRemoved) {
  ScratchBus bus;
  bus.skip_final_check();
  Publisher<Level> publisher = bus->publisher<Level>("key");
  Subscriber subscriber = bus->subscribe("key");
  Reader<Level> moved = bus->reader<Level>("key");
  warm_up(publisher);
  ASSERT_TRUE(moved.read() && subscriber.try_next() && subscriber.try_next());
  Reader<Level> reader = std::move(moved);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the point.
  EXPECT_THAT(thrown_by([&] { moved.read(); }), Fails(Errc::invalid_argument));

  const auto expect_all_to_fail = [&](Errc code) {
    EXPECT_EQ(publisher.try_publish({1}).error(), code);
    EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }), Fails(code));
    EXPECT_THAT(thrown_by([&] { reader.read(); }), Fails(code));
  };
  EXPECT_EQ(Child([&](const Channel&) { expect_all_to_fail(Errc::forked); }).wait(), 0);
  Bus::remove(ScratchBus::kName, bus.options());
  expect_all_to_fail(Errc::removed);
}

}  // namespace
}  // namespace latchbus::test
