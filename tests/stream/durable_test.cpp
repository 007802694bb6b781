// Durables: resuming, sharing, and every way in which a message comes back.
#include <sys/mman.h>

#include <atomic>
#include <random>

#include "crash/victim.hpp"
#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct Order {
  std::int32_t quantity;
};
LATCHBUS_DESCRIBE(Order, quantity);

Stream with_messages(Bus& bus, std::initializer_list<std::string_view> messages) {
  Stream stream = bus.stream("s");
  for (const std::string_view text : messages) stream.append(text);
  return stream;
}

std::pair<std::string, std::uint32_t> delivery(const std::optional<Message>& message) {
  return message ? std::pair(message->text(), message->deliveries()) : std::pair("(none)", 0U);
}
auto Is(const char* text, std::uint32_t deliveries) { return testing::Pair(text, deliveries); }

TEST(Durable, ResumesWithWhatWasNotAcknowledgedAfterAKillAndAReboot) {
  StoredBus bus;
  with_messages(*bus, {"a", "b", "c", "d"});
  Child worker([&](const Channel& parent) {
    Durable durable = bus.open().stream("s").durable("d");
    durable.try_next()->ack();
    const std::optional<Message> held = durable.try_next();
    durable.try_next()->ack();
    report_and_hang(parent);
  });
  worker.receive();
  worker.kill();
  bus.reboot();

  Durable durable = bus->stream("s").durable("d");
  const DurableInfo info = durable.info();
  EXPECT_EQ(std::tuple(info.acknowledged, info.lag, info.pending), std::tuple(1, 2, 1));
  const std::optional<Message> again = durable.try_next();
  EXPECT_THAT(delivery(again), Is("b", 2));
  EXPECT_THAT(consume(durable), ElementsAre("d"));
}

TEST(Durable, EachNameGetsEverything) {
  StoredBus bus;
  Stream stream = with_messages(*bus, {"a", "b"});
  Durable one = stream.durable("one");
  Durable two = stream.durable("two", {.from = From::at(2)});
  Durable late = stream.durable("late", {.from = From::end()});
  stream.append("c");
  EXPECT_THAT(consume(one), ElementsAre("a", "b", "c"));
  std::vector<std::pair<std::string, std::uint64_t>> lags;
  for (const DurableInfo& info : stream.durables()) lags.emplace_back(info.name, info.lag);
  EXPECT_THAT(lags, ElementsAre(Is("late", 1), Is("one", 0), Is("two", 2)));
  EXPECT_THAT(consume(two), ElementsAre("b", "c"));
  EXPECT_THAT(consume(late), ElementsAre("c"));
}

TEST(Durable, TakesANarrowerPatternAndAFilter) {
  StoredBus bus;
  Stream stream = bus->stream("s", {.pattern = "orders/#"});
  bus->publisher<Order>("orders/eu/1").publish({5});
  bus->publisher<Order>("orders/eu/2").publish({50});
  bus->publisher<Order>("orders/us/3").publish({500});
  bus->erase("orders/eu/2");
  stream.append("no key");
  EXPECT_THAT(thrown_by([&] { static_cast<void>(stream.durable("bad", {.where = "price > 1"})); }),
              Fails(Errc::invalid_argument, {"price", "Order"}));
  EXPECT_THAT(thrown_by([&] { static_cast<void>(stream.durable("bad", {.where = "price >"})); }),
              Fails(Errc::invalid_argument, {"column"}));
  static_cast<void>(stream.durable("d", {.pattern = "orders/eu/#", .where = "quantity > 10"}));
  bus.reboot();

  Durable durable = bus->stream("s").durable("d");
  const Message large = durable.try_next().value();
  const Message erase = durable.try_next().value();
  EXPECT_EQ(large.as<Order>().quantity, 50);
  EXPECT_EQ(erase.kind(), Kind::erased);
  EXPECT_FALSE(durable.try_next());
  EXPECT_TRUE(large.ack() && erase.ack());
  EXPECT_EQ(durable.info().acknowledged, 5);
  EXPECT_THAT(
      thrown_by([&] { static_cast<void>(bus->stream("s").durable("d", {.where = "true"})); }),
      Fails(Errc::conflict, {"quantity > 10", "'true'"}));
  EXPECT_EQ(bus->stream("s").durables().size(), 1);
}

TEST(Durable, CanBeRewoundAndRemovedUnderItsConsumers) {
  StoredBus bus;
  Stream stream = with_messages(*bus, {"a", "b", "c"});
  Durable durable = stream.durable("d");
  durable.try_next()->ack();
  const Message held = durable.try_next().value();
  EXPECT_THAT(consume(durable), ElementsAre("c"));
  EXPECT_FALSE(is_readable(durable.fd()));

  stream.rewind("d");
  EXPECT_TRUE(is_readable(durable.fd()));
  EXPECT_FALSE(held.ack());
  EXPECT_THAT(consume(durable), ElementsAre("a", "b", "c"));
  stream.rewind("d", From::at(3));
  EXPECT_THAT(consume(durable), ElementsAre("c"));
  EXPECT_THAT(thrown_by([&] { stream.rewind("other"); }), Fails(Errc::not_found, {"'other'"}));

  EXPECT_TRUE(stream.remove_durable("d"));
  EXPECT_FALSE(stream.remove_durable("d"));
  EXPECT_THAT(bus.files(".acks"), IsEmpty());
  Durable namesake = stream.durable("d");
  EXPECT_THAT(thrown_by([&] { durable.try_next(); }), Fails(Errc::removed, {"'d'"}));
  EXPECT_EQ(consume(namesake).size(), 3);
}

TEST(SharedDurable, AMessageThatIsDroppedOrRefusedGoesToAnother) {
  StoredBus bus;
  Stream stream = with_messages(*bus, {"a"});
  Durable one = stream.durable("d");
  Durable two = stream.durable("d");
  std::optional<Message> held = one.try_next();
  std::optional<Message> copy = held;
  held.reset();
  EXPECT_FALSE(two.try_next());
  EXPECT_FALSE(is_readable(two.fd()));
  copy.reset();
  EXPECT_TRUE(is_readable(two.fd()));

  held = two.try_next();
  EXPECT_THAT(delivery(held), Is("a", 2));
  EXPECT_TRUE(held->nack());
  EXPECT_FALSE(held->ack());
  held = one.next(kLongWait);
  EXPECT_THAT(delivery(held), Is("a", 3));
  EXPECT_TRUE(held->ack());
  EXPECT_FALSE(held->nack());
  held.reset();
  EXPECT_FALSE(two.try_next());
  EXPECT_EQ(two.info().redelivered, 2);
}

TEST(SharedDurable, ADelayHoldsBackOneMessageAndThenWakesTheDescriptor) {
  StoredBus bus;
  Durable durable = with_messages(*bus, {"soon", "never", "now"}).durable("d");
  const Message soon = durable.try_next().value();
  durable.try_next()->nack(kForever);
  EXPECT_THAT(consume(durable), ElementsAre("now"));
  const int descriptor = durable.fd();
  const Clock::time_point start = Clock::now();
  soon.nack(30ms);

  std::optional<Message> again;
  while (!(again = durable.try_next())) ASSERT_TRUE(is_readable(descriptor, kLongWait));
  EXPECT_GE(Clock::now() - start, 30ms);
  EXPECT_THAT(delivery(again), Is("soon", 2));
  again->ack();
  EXPECT_FALSE(durable.try_next());
  EXPECT_FALSE(is_readable(descriptor));

  bus.reboot();
  EXPECT_FALSE(bus->stream("s").durable("d").try_next());
}

TEST(SharedDurable, ADeadWorkersMessageWakesAnother) {
  StoredBus bus;
  Durable survivor = with_messages(*bus, {"a"}).durable("d", {.ack_wait = 1h});
  Child worker([&](const Channel& parent) {
    const std::optional<Message> held = bus.open().stream("s").durable("d").try_next();
    report_and_hang(parent);
  });
  worker.receive();
  EXPECT_FALSE(survivor.try_next());
  worker.kill();
  EXPECT_THAT(delivery(survivor.next(kLongWait)), Is("a", 2));
}

TEST(SharedDurable, AMessageThatKeepsFailingComesBackAtOnceAndThenEverMoreSlowly) {
  StoredBus bus;
  Durable durable = with_messages(*bus, {"a"}).durable("d");
  durable.try_next()->nack();
  std::optional<Message> held = durable.try_next();
  ASSERT_THAT(delivery(held), Is("a", 2));
  for (std::uint32_t failures = 2; failures <= 5; ++failures) {
    const Clock::time_point failed = Clock::now();
    if (failures % 2 == 0) held->nack();
    held.reset();
    held = durable.next(kLongWait);
    ASSERT_THAT(delivery(held), Is("a", failures + 1));
    EXPECT_GE(Clock::now() - failed, 10ms * (1 << (failures - 2)));
  }
}

/// Takes the one message until it has had that many deliveries, with no back-off between them.
std::optional<Message> fail_until(Durable& durable, std::uint32_t deliveries) {
  std::optional<Message> held;
  while ((held = durable.next(kLongWait)) && held->deliveries() < deliveries) held->nack(1ns);
  return held;
}

TEST(SharedDurable, AMessageThatKillsItsConsumersBacksOffToo) {
  StoredBus bus;
  Durable survivor = with_messages(*bus, {"a"}).durable("d", {.ack_wait = 1h});
  Child worker([&](const Channel& parent) {
    Durable own = bus.open().stream("s").durable("d");
    const std::optional<Message> held = fail_until(own, 30);
    report_and_hang(parent);
  });
  worker.receive();
  worker.kill();
  ASSERT_TRUE(eventually([&] { return bus->stats().processes.size() == 1; }));
  bus->stream("s").append("b");
  EXPECT_THAT(consume(survivor), ElementsAre("b"));
  EXPECT_EQ(survivor.info().pending, 1);
}

TEST(SharedDurable, BacksOffForNoLongerThanAckWait) {
  StoredBus bus;
  Durable durable = with_messages(*bus, {"a"}).durable("d", {.ack_wait = 50ms});
  fail_until(durable, 80).reset();
  EXPECT_THAT(delivery(durable.next(kLongWait)), Is("a", 81));
}

TEST(SharedDurable, FindsWhatIsGivenBackAmongManyDelayedMessagesHoweverFarBehindItIs) {
  StoredBus bus;
  Stream stream = bus->stream("s");
  Durable one = stream.durable("d", {.ack_wait = 1h, .max_pending = 8192});
  Durable two = stream.durable("d");
  for (const std::size_t count : {10, 5000}) {
    for (std::size_t index = 0; index < count; ++index) stream.append(std::to_string(index));
    std::vector<Message> held;
    while (std::optional<Message> message = one.try_next()) held.push_back(*std::move(message));
    ASSERT_EQ(held.size(), count);
    EXPECT_FALSE(two.try_next());
    held[7].nack();
    held[3].nack();
    for (const Message& message : held) message.nack(1h);
    EXPECT_THAT(consume(two), ElementsAre("3", "7"));
  }
}

TEST(SharedDurable, AForkedChildDoesNotGiveBackItsParentsMessage) {
  StoredBus bus;
  Durable durable = with_messages(*bus, {"a"}).durable("d");
  std::optional<Message> held = durable.try_next();
  Child child([&](const Channel&) {
    EXPECT_THAT(thrown_by([&] { held->ack(); }), Fails(Errc::forked));
    EXPECT_THAT(thrown_by([&] { durable.try_next(); }), Fails(Errc::forked));
    held.reset();
  });
  ASSERT_EQ(child.wait(), 0);
  EXPECT_FALSE(durable.try_next());
  EXPECT_TRUE(held->ack());
}

TEST(SharedDurable, AMessageMovesOnAfterAckWaitUnlessItIsExtended) {
  StoredBus bus;
  Stream stream = with_messages(*bus, {"a"});
  constexpr Duration kWait = 200ms;
  Durable slow = stream.durable("d", {.ack_wait = kWait});
  Durable other = stream.durable("d");
  const Message held = slow.try_next().value();
  ASSERT_TRUE(eventually([&] { return held.age() > kWait / 2; }));
  const Clock::time_point extended = Clock::now();
  ASSERT_TRUE(held.extend());

  const std::optional<Message> taken = other.next(kLongWait);
  EXPECT_GE(Clock::now() - extended, kWait);
  EXPECT_THAT(delivery(taken), Is("a", 2));
  EXPECT_FALSE(held.extend());
  EXPECT_FALSE(held.ack());
  EXPECT_TRUE(taken->ack());
}

TEST(SharedDurable, AMessageThatKeepsFailingBecomesADeadLetter) {
  StoredBus bus;
  Stream stream = bus->stream("s", {.pattern = "#"});
  bus->publisher<Order>("poison").publish({13});
  Durable durable = stream.durable("d", {.max_deliveries = 3});
  for (std::uint32_t count = 1; count <= 3; ++count) {
    EXPECT_EQ(durable.next(kLongWait)->deliveries(), count);
  }
  bus->put("fine", "good");
  EXPECT_THAT(consume(durable), ElementsAre("good"));
  EXPECT_EQ(std::tuple(durable.info().dead_letters, durable.info().lag), std::tuple(1, 0));

  const Message letter = bus->stream("s.d.dead", {.create = false}).read().try_next().value();
  EXPECT_EQ(std::tuple(letter.key(), letter.as<Order>().quantity), std::tuple("poison", 13));
  EXPECT_THAT(thrown_by([&] { static_cast<void>(stream.durable("d", {.dead_letter = "s"})); }),
              Fails(Errc::invalid_argument, {"its own stream"}));
}

TEST(SharedDurable, DeliveryRunsOnlySoFarAheadOfTheOldestMessage) {
  StoredBus bus;
  Stream stream = with_messages(*bus, {"a", "b", "c", "d"});
  Durable one = stream.durable("d", {.max_pending = 2});
  Durable two = stream.durable("d");
  const Message oldest = one.try_next().value();
  EXPECT_THAT(consume(two), ElementsAre("b"));
  EXPECT_FALSE(is_readable(two.fd()));
  oldest.ack();
  EXPECT_TRUE(is_readable(two.fd()));
  EXPECT_THAT(consume(two), ElementsAre("c", "d"));
}

TEST(SharedDurable, AnAckWakesWhoeverWaitsForItThoughAnotherMovesTheFloor) {
  if (const auto obstacle = Victim::obstacle()) GTEST_SKIP() << *obstacle;
  StoredBus bus({.housekeeping_thread = false});
  Stream stream = bus->stream("s", {.until_acknowledged = true});
  for (const char* text : {"a", "b"}) stream.append(text);
  Durable waiting = stream.durable("d", {.ack_wait = 1h, .max_pending = 1});
  Victim holder([&](const Victim::Trace& trace) {
    const Message message = bus.open().stream("s").durable("d").try_next().value();
    trace([&] { message.ack(); });
  });
  const int descriptor = waiting.fd();
  ASSERT_FALSE(waiting.try_next());
  while (waiting.info().lag == 2) holder.step();
  bus.open().stream("s");  // Closing the bus applies retention.
  ASSERT_EQ(waiting.info().acknowledged, 1);
  ASSERT_FALSE(is_readable(descriptor));
  ASSERT_EQ(holder.finish(), 0);
  EXPECT_TRUE(is_readable(descriptor));
}

/// Halts a holder at points all through its `nack`, and calls `interfere(bus, holder)` there. The
/// message must then come again without waiting out its lease.
void expect_message_back_after(Duration delay, const auto& interfere) {
  if (const auto obstacle = Victim::obstacle()) GTEST_SKIP() << *obstacle;
  StoredBus bus({.housekeeping_thread = false});
  Stream stream = bus->stream("s");
  Durable waiting = stream.durable("d", {.ack_wait = 1h});
  const int descriptor = waiting.fd();
  bool is_told = false;
  for (std::size_t steps = 0; !is_told; steps += 5) {
    stream.append("job");
    Victim holder([&](const Victim::Trace& trace) {
      const Message message = bus.open().stream("s").durable("d").try_next().value();
      message.extend();  // The first call reads the catalog.
      trace([&] { message.nack(delay); });
    });
    ASSERT_FALSE(waiting.try_next());
    for (std::size_t step = 0; step < steps && !is_told; ++step) {
      holder.step();
      is_told = is_readable(descriptor);
    }
    interfere(*bus, holder);
    const std::optional<Message> again = waiting.next(kLongWait);
    ASSERT_TRUE(again && again->ack()) << "after " << steps << " steps";
  }
}

TEST(SharedDurable, AMessageComesSoonWhereverItsHolderDiesInGivingItBack) {
  expect_message_back_after(1ms, [](Bus& bus, Victim& holder) {
    holder.kill();
    bus.maintain();
  });
}

TEST(SharedDurable, ANackThatIsHeldUpNeverSpoilsTheDelayOfALaterOne) {
  expect_message_back_after(1ns, [](Bus& bus, Victim& holder) {
    // A new consumer looks at the message without being told. It may or may not be free by now.
    if (const auto early = bus.stream("s").durable("d").next(2ms)) early->nack(1ms);
    EXPECT_EQ(holder.finish(), 0);
  });
}

TEST(SharedDurable, AKeyWaitsForItsEarlierMessageAndOtherKeysDoNot) {
  StoredBus bus;
  Stream stream = bus->stream("s");
  for (const char* text : {"a1", "a2", "b1", "a3"}) stream.append(text, std::string_view(text, 1));
  Durable one = stream.durable("d", {.ordered_by_key = true});
  Durable two = stream.durable("d");
  std::optional<Message> first = one.try_next();
  EXPECT_THAT(consume(two), ElementsAre("b1"));
  first->nack();
  first = two.try_next();
  EXPECT_THAT(delivery(first), Is("a1", 2));
  EXPECT_FALSE(one.try_next());
  EXPECT_FALSE(is_readable(one.fd()));
  first->ack();
  EXPECT_TRUE(is_readable(one.fd()));
  EXPECT_THAT(consume(one), ElementsAre("a2", "a3"));
}

class CompetingWorkers : public testing::TestWithParam<bool> {};

// A small window sends the offsets round the ring of acknowledgements several times.
TEST_P(CompetingWorkers, SettleEachMessageOnceThoughTheyRefuseSome) {
  const bool ordered = GetParam();
  constexpr std::uint32_t kCount = 20000;
  constexpr std::uint32_t kKeys = 7;
  struct Tally {
    std::array<std::atomic<std::uint32_t>, kCount> done;
    std::atomic<std::uint32_t> total;
  };
  auto& tally = *static_cast<Tally*>(
      mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  StoredBus bus;
  Stream stream = bus->stream("s", {.segment_bytes = 64 * kKiB});
  const DurableOptions options{.ack_wait = 1h, .ordered_by_key = ordered, .max_pending = 100};
  const Durable watcher = stream.durable("d", options);

  const std::uint64_t seed = test_seed();
  const auto work = [&](std::uint64_t own_seed) {
    return [&, own_seed](const Channel&) {
      std::mt19937_64 random(own_seed);
      Durable durable = bus.open().stream("s").durable("d");
      // No time-out is short enough to cover for a wake-up that is lost.
      while (const std::optional<Message> message = durable.next(kForever)) {
        if (random() % 16 == 0) continue;
        const Offset index = message->offset() - 1;
        ASSERT_EQ(message->text(), std::to_string(index));
        ASSERT_TRUE(!ordered || index < kKeys || tally.done[index - kKeys] == 1);
        ++tally.done[index];
        ASSERT_TRUE(message->ack());
        ++tally.total;
      }
    };
  };
  const std::array<Child, 3> workers{Child(work(seed)), Child(work(seed + 1)),
                                     Child(work(seed + 2))};
  for (std::uint32_t index = 0; index < kCount; ++index) {
    stream.append(std::to_string(index), std::to_string(index % kKeys));
  }
  EXPECT_TRUE(eventually([&] { return tally.total == kCount; }));
  EXPECT_EQ(std::count(tally.done.begin(), tally.done.end(), 1U), kCount);
  EXPECT_EQ(watcher.info().acknowledged, kCount);
  munmap(&tally, sizeof tally);
}
INSTANTIATE_TEST_SUITE_P(OrderedByKey, CompetingWorkers, testing::Bool());

}  // namespace
}  // namespace latchbus::test
