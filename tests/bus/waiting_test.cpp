// The ways in which a subscriber waits.

#include <thread>

#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

/// Each side sends only after it has heard, so one lost wake-up stops the game.
void play_ping_pong(const SubscriberOptions& options,
                    const std::function<std::optional<Update>(Subscriber&)>& receive) {
  constexpr int kRounds = 1000;
  ScratchBus bus;
  Child echo([&](const Channel&) {
    Bus own = bus.open();
    Subscriber pings = own.subscribe("ping", options);
    for (int round = 0; round < kRounds; ++round) own.put("pong", receive(pings).value().bytes());
  });
  Subscriber pongs = bus->subscribe("pong", options);
  for (int round = 0; round < kRounds; ++round) {
    bus->put("ping", std::to_string(round));
    ASSERT_EQ(receive(pongs).value().text(), std::to_string(round));
  }
  EXPECT_EQ(echo.wait(), 0);
}

TEST(Waiting, ASleeperLosesNoWakeUp) {
  for (const Delivery delivery : {Delivery::every, Delivery::latest}) {
    play_ping_pong({.delivery = delivery, .spin = 0s}, [](Subscriber& subscriber) {
      const Clock::time_point deadline = Clock::now() + kLongWait;
      std::optional<Update> update = subscriber.next(kLongWait);
      return Clock::now() < deadline ? update : std::nullopt;  // Found by the last look, not woken.
    });
  }
}

TEST(Waiting, ADescriptorLosesNoWakeUp) {
  for (const Delivery delivery : {Delivery::every, Delivery::latest}) {
    play_ping_pong({.delivery = delivery}, [](Subscriber& subscriber) {
      while (is_readable(subscriber.fd(), kLongWait)) {
        if (std::optional<Update> update = subscriber.try_next()) return update;
      }
      return std::optional<Update>();
    });
  }
}

TEST(Waiting, ADeferredWakeUpIsMadeByAThreadOfTheLibrary) {
  // The subscriber's attachment has no housekeeping, and the publisher's runs far too seldom to
  // make this many wake-ups in the time allowed.
  constexpr Seq kRounds = 2000;
  ScratchBus bus({.housekeeping_thread = false});
  BusOptions options = bus.options();
  options.housekeeping_thread = true;
  options.wake_interval = 10us;
  Publisher<> publisher =
      Bus::open(ScratchBus::kName, options).publisher("key", {.defer_wakes = true});
  Subscriber subscriber = bus->subscribe("key");
  const Clock::time_point deadline = Clock::now() + 3 * kLongWait;
  for (Seq seq = 1; seq <= kRounds; ++seq) {
    ASSERT_FALSE(subscriber.try_next());
    const int descriptor = subscriber.fd();
    publisher.publish("value");
    ASSERT_TRUE(is_readable(descriptor, deadline - Clock::now()) && Clock::now() < deadline);
    ASSERT_EQ(subscriber.try_next().value().seq(), seq);
  }
}

TEST(Waiting, WithNoThreadADeferredWakeUpWaitsForTheProgramOrMaintenanceOrThePublishersEnd) {
  ScratchBus bus({.housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("key");
  const int descriptor = subscriber.fd();
  std::optional publisher = bus->publisher("key", {.defer_wakes = true});
  const std::function<void()> ways[] = {[&] { bus->wake_sleepers(); },
                                        [&] { bus.open().maintain(); }, [&] { publisher.reset(); }};
  for (const std::function<void()>& wake : ways) {
    publisher->publish("value");
    EXPECT_FALSE(is_readable(descriptor));
    wake();
    EXPECT_TRUE(is_readable(descriptor));
    EXPECT_EQ(drain(subscriber).size(), 1);
  }
}

TEST(Waiting, APublisherThatWaitsForRoomFirstMakesTheWakeUpsThatItOwes) {
  ScratchBus bus({.housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("key", {.queue_depth = 2});
  const int descriptor = subscriber.fd();
  Publisher<int> publisher = bus->publisher<int>(
      "key", {.backpressure = true, .backpressure_timeout = kLongWait, .defer_wakes = true});
  publisher.publish_batch(std::array{1, 2});
  EXPECT_FALSE(is_readable(descriptor));
  const std::jthread taker([&] {
    EXPECT_TRUE(is_readable(descriptor, kLongWait));
    drain(subscriber);
  });
  EXPECT_EQ(publisher.publish(3), 3);
}

TEST(Waiting, ADescriptorIsReadableWhileUpdatesRemainAndQuietOnceDrained) {
  ScratchBus bus;
  bus->put("a", "current");
  Subscriber subscriber = bus->subscribe("a");
  const int descriptor = subscriber.fd();
  bus->put("a", "later");
  for (int left = 2; left > 0; --left) {
    EXPECT_TRUE(is_readable(descriptor));
    EXPECT_TRUE(subscriber.try_next());
  }
  EXPECT_FALSE(subscriber.try_next());
  bus->put("b", "another key");
  EXPECT_FALSE(is_readable(descriptor));
  subscriber.add("b");
  EXPECT_TRUE(is_readable(descriptor));
  EXPECT_TRUE(subscriber.next(kLongWait));
  EXPECT_FALSE(subscriber.next(1ms));
  EXPECT_FALSE(is_readable(descriptor));
  bus->erase("a");
  EXPECT_TRUE(is_readable(descriptor));
}

TEST(Waiting, ANewDescriptorIsQuietIfNothingIsReady) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#");
  EXPECT_FALSE(is_readable(subscriber.fd()));
}

TEST(Waiting, ADescriptorTellsOfTheBusBeingRemoved) {
  ScratchBus bus;
  bus.skip_final_check();
  Subscriber subscriber = bus->subscribe("#");
  const int descriptor = subscriber.fd();
  Bus::remove(ScratchBus::kName, bus.options());
  EXPECT_TRUE(is_readable(descriptor, kLongWait));
  EXPECT_THAT(thrown_by([&] { subscriber.try_next(); }), Fails(Errc::removed));
}

TEST(Waiting, ATimeOutLastsAtLeastAsLongAsAsked) {
  ScratchBus bus;
  for (const Duration spin : {Duration(0s), Duration(20us), kForever}) {
    Subscriber subscriber = bus->subscribe("#", {.spin = spin});
    EXPECT_FALSE(subscriber.next(0s));
    EXPECT_FALSE(subscriber.next(-1s));
    const Clock::time_point start = Clock::now();
    EXPECT_FALSE(subscriber.next(5ms));
    EXPECT_GE(Clock::now() - start, 5ms);
  }
}

TEST(Waiting, AnotherThreadCanInterruptAnEndlessWaitOnce) {
  ScratchBus bus;
  for (const Duration spin : {Duration(0s), kForever}) {
    Subscriber subscriber = bus->subscribe("key", {.start = Start::now, .spin = spin});
    for (int round = 0; round < 50; ++round) {
      const std::jthread interrupter([&] { subscriber.interrupt(); });
      EXPECT_FALSE(subscriber.next());
    }
    const std::jthread writer([&] { bus->put("key", "x"); });
    EXPECT_TRUE(subscriber.next());
  }
}

TEST(Waiting, AnInterruptIsHeardEvenIfUpdatesNeverStop) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("key");
  bus->put("key", "x");
  subscriber.interrupt();
  EXPECT_FALSE(subscriber.next());
  EXPECT_TRUE(subscriber.next());
}

TEST(Waiting, ABatchTakesWhatIsReadyInOrder) {
  ScratchBus bus;
  Subscriber subscriber = bus->subscribe("#");
  std::array<Update, 4> batch;
  EXPECT_EQ(subscriber.try_next(batch), 0);
  EXPECT_EQ(subscriber.next(batch, 1ms), 0);
  for (Seq seq = 1; seq <= 6; ++seq) bus->put("key", patterned(seq < 3 ? 1000 : 10, seq));
  ASSERT_EQ(subscriber.try_next(batch), 4);
  EXPECT_EQ(batch[3].seq(), 4);
  ASSERT_EQ(subscriber.next(batch, kLongWait), 2);
  EXPECT_EQ(batch[0].text(), patterned(10, 5));
  EXPECT_EQ(batch[1].text(), patterned(10, 6));
  EXPECT_EQ(bus->stats().processes.at(0).held_bytes, 0);
}

}  // namespace
}  // namespace latchbus::test
