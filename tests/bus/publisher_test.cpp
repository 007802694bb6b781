// Publishers, loans and readers.
#include <thread>

#include "support/child.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

TEST(Loan, IsReadInPlaceAndHashedByWhoeverAsks) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("frame");
  Publisher<> camera = bus->publisher("frame");
  Loan loan = camera.loan(4 * kMiB);
  const std::span<std::byte> memory = loan.bytes();
  ASSERT_EQ(memory.size(), 4 * kMiB);
  std::memcpy(memory.data(), patterned(4 * kMiB, 1).data(), memory.size());
  EXPECT_EQ(camera.publish(std::move(loan)), 1);

  const std::optional<Update> update = subscriber.try_next();
  EXPECT_EQ(update->bytes().data(), memory.data());
  EXPECT_EQ(bus->get("frame")->bytes().data(), memory.data());
  EXPECT_EQ(update->hash(), hash_of(memory));
}

TEST(Loan, OfAnySizeIsAlignedAndMayShrink) {
  ScratchBus bus({.housekeeping_thread = false});
  Publisher<> publisher = bus->publisher("key");
  for (const std::size_t size : {0UL, 1UL, 32UL, 33UL, 96UL, 1024UL, 1025UL, 5000UL, 100'000UL}) {
    Loan loan = publisher.loan(size * 2);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(loan.bytes().data()) % 64, 0);
    EXPECT_THAT(thrown_by([&] { loan.shrink(size * 2 + 1); }), Fails(Errc::invalid_argument));
    loan.shrink(size);
    std::memcpy(loan.bytes().data(), patterned(size, 1).data(), size);
    publisher.publish(std::move(loan));
    EXPECT_TRUE(text_of(bus->get("key")) == patterned(size, 1)) << size;
    EXPECT_EQ(bus->stats().loaned_bytes, 0);
  }
}

// NOLINTBEGIN(bugprone-use-after-move): what a loan is after a publish is the point.
TEST(Loan, StaysWithTheCallerWhenItsPublishFails) {
  ScratchBus bus;
  Publisher<> publisher = bus->publisher("key");
  Loan loan = publisher.loan(kMiB);
  loan.bytes()[0] = std::byte{42};
  {
    const Publisher<> rival = bus->publisher("key", {.exclusive = true});
    EXPECT_EQ(publisher.try_publish(std::move(loan)).error(), Errc::exclusive);
    EXPECT_THAT(thrown_by([&] { publisher.publish(std::move(loan)); }), Fails(Errc::exclusive));
  }
  EXPECT_THAT(thrown_by([&] { bus.open().publisher("key").publish(std::move(loan)); }),
              Fails(Errc::invalid_argument, {"another Bus::open"}));
  EXPECT_EQ(*publisher.try_publish(std::move(loan)), 1);
  EXPECT_EQ(bus->get("key")->bytes()[0], std::byte{42});
  EXPECT_FALSE(loan);
  EXPECT_EQ(publisher.try_publish(std::move(loan)).error(), Errc::invalid_argument);
}
// NOLINTEND(bugprone-use-after-move)

TEST(Publisher, AFailedResultThrowsRatherThanGiveAValue) {
  ScratchBus bus;
  const Result<Loan> refused = bus->publisher("key").try_loan(kMaxValueBytes + 1);
  EXPECT_FALSE(refused);
  EXPECT_THAT(thrown_by([&] { return refused->size(); }), Fails(Errc::too_large, {"too_large"}));
}

TEST(Publisher, AnExclusiveOneRefusesOthersUntilItsHolderDies) {
  ScratchBus bus({.housekeeping_thread = false});
  Child holder([&](const Channel& parent) {
    Publisher<> publisher = bus.open().publisher("key", {.exclusive = true});
    publisher.publish("mine");
    report_and_hang(parent);
  });
  holder.receive();
  holder.stop();
  const auto refused = Fails(Errc::exclusive, {"'key'", "pid " + std::to_string(holder.pid())});
  EXPECT_THAT(thrown_by([&] { bus->put("key", "x"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->erase("key"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->publisher("key"); }), refused);
  EXPECT_THAT(thrown_by([&] { bus->publisher("key", {.exclusive = true}); }), refused);
  EXPECT_TRUE(bus->reader("key").writer_alive());

  holder.kill();
  EXPECT_EQ(bus->publisher("key", {.exclusive = true}).publish("ours"), 2);
  EXPECT_EQ(bus->put("key", "anyone's"), 3);
}

TEST(Publisher, BackPressureRefusesOrWaitsInsteadOfConflating) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 4});
  const Subscriber conflating = bus->subscribe("key", {.delivery = Delivery::latest});
  Publisher<> publisher =
      bus->publisher("key", {.backpressure = true, .backpressure_timeout = 1ms});
  for (Seq seq = 1; seq <= 4; ++seq) EXPECT_EQ(*publisher.try_publish("x"), seq);
  EXPECT_EQ(publisher.try_publish("y").error(), Errc::full);
  EXPECT_THAT(thrown_by([&] { publisher.publish("y"); }),
              Fails(Errc::full, {"pid " + std::to_string(getpid())}));
  EXPECT_EQ(bus->get("key")->seq(), 4);
  EXPECT_EQ(subscriber.try_next()->seq(), 1);
  EXPECT_EQ(*publisher.try_publish("y"), 5);
}

TEST(Publisher, UnderBackPressureASubscriberMissesNothingOfAnySize) {
  ScratchBus bus({.capacity_bytes = 32 * kMiB});
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 8, .queue_bytes = 100 * kKiB});
  const auto value_for = [](Seq seq) {
    return patterned(seq % 50 == 0 ? 200 * kKiB : seq % 150, seq);
  };
  Child writer([&](const Channel&) {
    Publisher<> publisher = bus.open().publisher("key", {.backpressure = true});
    for (Seq seq = 1; seq <= 2000; ++seq) publisher.publish(value_for(seq));
  });
  for (Seq seq = 1; seq <= 2000; ++seq) {
    const std::optional<Update> update = subscriber.next(kLongWait);
    ASSERT_TRUE(update);
    ASSERT_EQ(update->seq(), seq);
    ASSERT_TRUE(update->text() == value_for(seq));
  }
  EXPECT_EQ(writer.wait(), 0);
}

TEST(Publisher, BackPressureEndsWhenTheSubscriberDies) {
  ScratchBus bus({.housekeeping_thread = false});
  Child stalled([&](const Channel& parent) {
    const Subscriber subscriber = bus.open().subscribe("key", {.queue_depth = 1});
    report_and_hang(parent);
  });
  stalled.receive();
  Publisher<> publisher = bus->publisher("key", {.backpressure = true});
  publisher.publish("a");
  EXPECT_EQ(publisher.try_publish("b").error(), Errc::full);
  stalled.kill();
  EXPECT_EQ(publisher.publish("b"), 2);
}

TEST(Publisher, CanSkipBytesThatAreUnchanged) {
  ScratchBus bus({.housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("key");
  Publisher<> publisher = bus->publisher("key", {.skip_unchanged = true});
  Seq seq = 0;
  for (const std::size_t size : {0UL, 8UL, 90UL, kMiB}) {
    EXPECT_EQ(publisher.publish(patterned(size, 1)), ++seq);
    EXPECT_EQ(publisher.publish(patterned(size, 1)), seq);
    Loan same = publisher.loan(size);
    std::memcpy(same.bytes().data(), patterned(size, 1).data(), size);
    EXPECT_EQ(publisher.publish(std::move(same)), seq);
  }
  EXPECT_EQ(publisher.publish(patterned(kMiB, 2)), ++seq);
  EXPECT_EQ(drain(subscriber).size(), seq);
  EXPECT_EQ(bus->stats().loaned_bytes, 0);
}

TEST(Reader, FollowsAKeyThatComesLaterAndKnowsWhetherItsWriterLives) {
  ScratchBus bus({.housekeeping_thread = false});
  Reader<int> reader = bus->reader<int>("key");
  EXPECT_FALSE(reader.read());
  EXPECT_FALSE(reader.writer_alive());
  Child writer([&](const Channel& parent) {
    Publisher<int> publisher = bus.open().publisher<int>("key");
    publisher.publish(7);
    report_and_hang(parent);
  });
  writer.receive();
  const Clock::time_point published_by = Clock::now();
  const std::optional<Sample<int>> sample = reader.read();
  ASSERT_TRUE(sample);
  EXPECT_EQ(sample->value, 7);
  EXPECT_EQ(sample->seq, 1);
  const Duration at_least = Clock::now() - published_by;
  EXPECT_GE(sample->age(), at_least);
  EXPECT_TRUE(reader.writer_alive());
  writer.kill();
  EXPECT_FALSE(reader.writer_alive());
  EXPECT_EQ(reader.read()->value, 7);
}

TEST(Reader, SeesOnlyWholeValuesAndRisingNumbersBesideRacingWriters) {
  ScratchBus bus;
  std::atomic<int> running = 2;
  const auto write = [&] {
    Publisher<> publisher = bus->publisher("key");
    for (std::size_t step = 0; step < 40'000; ++step) {
      const std::size_t size = std::array{24UL, 32UL, 80UL, 96UL, 400UL}[step / 7 % 5];
      publisher.publish(std::string(size, static_cast<char>(step)));
    }
    --running;
  };
  const std::array writers{std::jthread(write), std::jthread(write)};
  Reader<> reader = bus->reader("key");
  for (Seq last = 0; running != 0;) {
    const std::optional<Value> value = reader.read();
    if (!value) continue;
    ASSERT_GE(value->seq(), std::exchange(last, value->seq()));
    ASSERT_EQ(value->text(), std::string(value->size(), value->text()[0]));
  }
  EXPECT_EQ(reader.read()->seq(), 80'000);
}

TEST(Reader, ThatHoldsTooManyValuesAloneIsRefusedUntilItReleasesSome) {
  ScratchBus bus;
  std::vector<Value> held;
  for (std::size_t count = 0; count < kMaxHeldValues; ++count) {
    bus->put("key", patterned(2000, count));
    held.push_back(*bus->get("key"));
  }
  EXPECT_THAT(thrown_by([&] { return bus->get("key"); }),
              Fails(Errc::limit, {"6144 values", "Release"}));
  EXPECT_TRUE(bus.open().get("key"));
  held.pop_back();
  EXPECT_TRUE(bus->get("key"));
  for (std::size_t index = 0; index < held.size(); ++index) {
    ASSERT_EQ(held[index].text(), patterned(2000, index));
  }
}

TEST(Reader, AllTogetherCannotPinMoreThanHalfTheBus) {
  ScratchBus bus({.capacity_bytes = 64 * kMiB});
  std::vector<Value> held;
  std::vector<Subscriber> stalled;
  for (int reader = 0; reader < 6; ++reader) {
    const Bus own = bus.open();
    const std::string key = "frame/" + std::to_string(reader);
    stalled.push_back(own.subscribe(key));
    const auto hoard = [&] {
      for (;;) {
        bus->put(key, patterned(kMiB, 1));
        held.push_back(*own.get(key));
      }
    };
    EXPECT_THAT(thrown_by(hoard), Fails(Errc::limit));
    for (int frame = 0; frame < 20; ++frame) bus->put(key, patterned(kMiB, 2));
  }
  EXPECT_LE(bus->stats().retained_bytes, 32 * kMiB);
  bus->put("large", patterned(20 * kMiB, 3));
  EXPECT_EQ(bus->get("large")->size(), 20 * kMiB);
}

}  // namespace
}  // namespace latchbus::test
