// Publishing many values in one call.
#include <numeric>
#include <random>
#include <thread>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

/// Messages that follow from their numbers, from `first` on.
std::string numbered_messages(Seq first, std::size_t count, std::size_t size) {
  std::string messages;
  for (Seq seq = first; seq < first + count; ++seq) messages += patterned(size, seq);
  return messages;
}

Seq publish_numbered(Publisher<>& publisher, Seq first, std::size_t count, std::size_t size) {
  const std::string messages = numbered_messages(first, count, size);
  return publisher.publish_batch(std::as_bytes(std::span(messages)), size);
}

TEST(Batch, OfAnyLengthAndSizeIsTheSameAsItsValuesInTurn) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("key");
  Subscriber one_by_one = bus->subscribe("key");
  Subscriber in_batches = bus->subscribe("key");
  Subscriber latest = bus->subscribe("key", {.delivery = Delivery::latest});
  std::vector<Update> taken(300);
  Seq last = 0;
  Clock::time_point time;
  for (const std::size_t size : {1, 13, 32, 33, 96, 600, 1024, 1025}) {
    for (const std::size_t count : {1, 2, 3, 127, 128, 300}) {
      ASSERT_EQ(publish_numbered(publisher, last + 1, count, size), last + count);
      ASSERT_EQ(in_batches.try_next(taken), count);
      for (const Update& twin : std::span(taken).first(count)) {
        const Update update = one_by_one.try_next().value();
        ASSERT_EQ(update.seq(), ++last);
        ASSERT_EQ(update.text(), patterned(size, last));
        ASSERT_GT(update.time(), std::exchange(time, update.time()));
        ASSERT_EQ(std::tuple(twin.key(), twin.seq(), twin.text(), twin.time(), twin.kind()),
                  std::tuple(update.key(), last, update.text(), time, update.kind()));
      }
      EXPECT_EQ(text_of(latest.try_next()), patterned(size, last));
      EXPECT_EQ(bus->get("key").value().time(), time);
      EXPECT_THAT(bus->changed({{"key", 0}}),
                  testing::ElementsAre(KeyHash{"key", taken[count - 1].hash()}));
    }
  }
  EXPECT_EQ(one_by_one.missed() + in_batches.missed(), 0);
}

TEST(Batch, OverflowsAsSingleValuesDo) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("key");
  Subscriber shallow = bus->subscribe("key", {.queue_depth = 8});
  Subscriber deep = bus->subscribe("key");
  publish_numbered(publisher, 1, 100, 16);
  std::vector<Seq> seqs;
  for (const Update& update : drain(shallow)) seqs.push_back(update.seq());
  EXPECT_THAT(seqs, testing::ElementsAre(93, 94, 95, 96, 97, 98, 99, 100));
  EXPECT_EQ(shallow.missed(), 92);
  EXPECT_EQ(drain(deep).size(), 100);
}

TEST(Batch, UnderBackPressureSaysHowManyWentIn) {
  ScratchBus bus;
  Publisher<int> publisher = bus->publisher<int>("key", {.backpressure = true});
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 8});
  std::array<int, 20> values{};
  std::iota(values.begin(), values.end(), 1);
  EXPECT_EQ(publisher.try_publish_batch(values).value(), 8);
  EXPECT_EQ(publisher.try_publish_batch(values).error(), Errc::full);
  EXPECT_EQ(subscriber.try_next().value().as<int>(), 1);
  EXPECT_EQ(publisher.try_publish_batch(std::span(values).subspan(8)).value(), 1);
  EXPECT_EQ(drain(subscriber).back().as<int>(), 9);
}

TEST(Batch, ThatIsEmptyDoesNothingAndOneThatDoesNotDivideIsRefused) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("key");
  EXPECT_EQ(publisher.publish_batch({}, 8), 0);
  EXPECT_EQ(publisher.try_publish_batch({}, 8).value(), 0);
  const std::array<std::byte, 20> bytes{};
  for (const std::size_t size : {0, 8}) {
    EXPECT_THAT(thrown_by([&] { publisher.publish_batch(bytes, size); }),
                Fails(Errc::invalid_argument, {"20 bytes", "cannot be divided"}));
    EXPECT_EQ(publisher.try_publish_batch(bytes, size).error(), Errc::invalid_argument);
  }
  EXPECT_FALSE(bus->get("key"));
}

struct Reading {
  std::uint8_t sensor;
  std::uint32_t level;
};
LATCHBUS_DESCRIBE(Reading, sensor, level);

TEST(Batch, KeepsHistoryAndSpreadsOverTheKeysThatItsFieldsName) {
  ScratchBus bus;
  bus->configure("sensors/#", {.history = 4});
  const std::array<Reading, 4> readings{{{1, 10}, {2, 20}, {1, 11}, {1, 12}}};
  EXPECT_EQ(bus->publisher<Reading>("sensors/{sensor}").publish_batch(readings), 3);
  EXPECT_EQ(bus->get("sensors/1", 2).value().as<Reading>().level, 11);
  EXPECT_EQ(bus->get("sensors/2").value().as<Reading>().level, 20);

  EXPECT_EQ(bus->publisher<Reading>("sensors/all").publish_batch(readings), 4);
  EXPECT_THAT(bus->history("sensors/all"), testing::ElementsAre(1, 2, 3, 4));
}

TEST(Batch, OfStructsHasTheirPaddingZeroed) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  std::array<Reading, 1000> readings;
  std::memset(readings.data(), 0xFF, sizeof readings);
  for (Reading& reading : readings) reading.sensor = reading.level = 0;
  EXPECT_EQ(bus->publisher<Reading>("key").publish_batch(readings), readings.size());
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), readings.size());
  for (const Update& update : updates) ASSERT_EQ(update.text(), std::string(sizeof(Reading), 0));
}

TEST(Batch, IsMissedByNobodyWhoJoinsPartWay) {
  ScratchBus bus;
  Publisher<Seq> publisher = bus->publisher<Seq>("key", {.backpressure = true});
  const std::jthread writer([&, seed = test_seed()](const std::stop_token& stop) {
    std::mt19937_64 random(seed);
    std::vector<Seq> values;
    for (Seq last = 0; !stop.stop_requested(); last = publisher.publish_batch(values)) {
      values.resize(1 + random() % 200);
      std::iota(values.begin(), values.end(), last + 1);
    }
  });
  for (int round = 0; round < 200; ++round) {
    Subscriber subscriber = bus->subscribe("key", {.start = Start::now});
    for (int count = 0; count < 300; ++count) {
      const Update update = subscriber.next(kLongWait).value();
      ASSERT_EQ(update.as<Seq>(), update.seq());
      ASSERT_EQ(update.missed(), 0);
    }
  }
}

// The writer is stopped while the subscriber joins, which tells the test exactly which version must
// come first.
TEST(Batch, ReachesASubscriberThatJoinsInsideItFromItsFirstNewValue) {
  constexpr std::size_t kLongest = 200;
  ScratchBus bus;
  const Child writer([&, seed = test_seed()](const Channel&) {
    BusOptions options = bus.options();
    options.housekeeping_thread = false;  // It could be stopped with the set-up lock.
    Publisher<Seq> publisher =
        Bus::open(ScratchBus::kName, options).publisher<Seq>("key", {.backpressure = true});
    // All is made beforehand, so that the writer is nearly always stopped inside the library.
    std::vector<Seq> values(2 * kLongest);
    for (std::size_t last = 0; last < values.size(); ++last) values[last] = (last + 1) % kLongest;
    std::minstd_rand random(seed);
    for (Seq last = 0;;) {
      last = publisher.publish_batch(
          std::span<const Seq>(&values[last % kLongest], 1 + random() % kLongest));
    }
  });
  const auto current_seq = [&] {
    const std::optional<Value> value = bus->get("key");
    return value ? value->seq() : 0;
  };

  for (int round = 0; round < 200; ++round) {
    const Seq well_past_the_last_subscriber = current_seq() + 10 * kLongest;
    ASSERT_TRUE(eventually([&] { return current_seq() > well_past_the_last_subscriber; }));
    writer.stop();
    Subscriber subscriber = bus->subscribe("key", {.start = Start::now});
    const Seq joined_at = current_seq();
    writer.resume();
    for (Seq seq = joined_at + 1; seq <= joined_at + kLongest; ++seq) {
      const Update update = subscriber.next(kLongWait).value();
      ASSERT_EQ(update.seq(), seq) << "in round " << round;
      ASSERT_EQ(update.as<Seq>(), seq % kLongest);
    }
  }
}

}  // namespace
}  // namespace latchbus::test
