#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <thread>

#include "field/interposition.hpp"
#include "liveliness/helpers.hpp"
#include "support/stored_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class Counter {
 public:
  Counter() = default;
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;
  ~Counter() { close(descriptor); }

  void raise() const { eventfd_write(descriptor, 1); }
  void clear() const {
    eventfd_t count = 0;
    eventfd_read(descriptor, &count);
  }

  const int descriptor = eventfd(0, EFD_NONBLOCK);
};

/// An executor sleeps in one way if it has a descriptor, and in another if not.
class Loop : public testing::TestWithParam<bool> {
 protected:
  Loop() {
    if (GetParam()) loop.on(idle_.descriptor, [] { ADD_FAILURE(); });
  }

  SourceId record(Subscriber& subscriber) {
    return loop.on(subscriber,
                   [this](const UpdateView& view) { seen.push_back(summary(view.to_update())); });
  }
  /// It ends with every source parked.
  void run_until_idle() {
    while (loop.run_once(0ns) != 0) continue;
  }

  ScratchBus bus;
  Executor loop{{.spin = 0ns}};
  std::vector<std::string> seen;

 private:
  Counter idle_;
};
INSTANTIATE_TEST_SUITE_P(Executor, Loop, testing::Bool());

TEST_P(Loop, LosesNoWakeUpAmongAThousandSourcesAndNeedsNoDescriptorForEach) {
  constexpr int kSources = 1000;
  constexpr int kRounds = 300;
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto key_of = [](int round) { return std::to_string(round * 37 % kSources); };
  Child child([&](const Channel& /*parent*/) {
    Bus own = open_as(bus, "ping");
    Subscriber answers = own.subscribe("answer");
    for (int round = 0; round < kRounds; ++round) {
      ASSERT_TRUE(answers.next(kLongWait));
      own.put(key_of(round), "");
    }
  });
  const auto before = open_descriptors();
  std::vector<Subscriber> subscribers;
  int round = 0;
  for (int index = 0; index < kSources; ++index) {
    loop.on(subscribers.emplace_back(bus->subscribe(std::to_string(index))),
            [&, index](const UpdateView&) {
              EXPECT_EQ(std::to_string(index), key_of(round));
              bus->put("answer", "");
              if (++round == kRounds) loop.stop();
            });
  }
  bus->put("answer", "");
  EXPECT_EQ(loop.run_for(kLongWait), std::size_t{kRounds});
  EXPECT_LE(open_descriptors(), before + 2);
  EXPECT_EQ(child.wait(), 0);
}

TEST_P(Loop, ServesSeveralBuses) {
  ScratchBus other;
  Subscriber here = bus->subscribe("a");
  Subscriber there = other->subscribe("b");
  record(here);
  record(there);
  for (int round = 0; round < 2; ++round) {
    run_until_idle();
    const std::jthread writer([&] { round == 0 ? other->put("b", "1") : bus->put("a", "2"); });
    EXPECT_EQ(loop.run_once(kLongWait), 1U);
  }
  EXPECT_THAT(seen, ElementsAre("b=1", "a=2"));
}

TEST_P(Loop, ReportsDeadlinesLostWritersAndNodes) {
  Subscriber watch = bus->subscribe("a", {.deadline = 5ms, .report_writer_lost = true});
  NodeWatch nodes = bus->watch_nodes();
  record(watch);
  loop.on(nodes, [&](const NodeEvent& event) {
    if (event.change == NodeChange::closed) seen.push_back(event.node.name + " closed");
  });
  std::optional<Bus> imu = open_as(bus, "imu");
  std::optional<Publisher<>> out = imu->publisher("a");
  out->publish("1");
  while (seen.size() < 2) ASSERT_NE(loop.run_once(kLongWait), 0U);
  run_until_idle();
  out.reset();
  run_until_idle();
  imu.reset();
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("a=1", "a stale", "a lost", "imu closed"));
}

TEST_P(Loop, ServesCallsAndLetsAHandlerAnswerLater) {
  Child child([&](const Channel& /*parent*/) {
    Bus own = open_as(bus, "caller");
    Client<int, int> doubler = own.client<int, int>("double");
    for (int number = 0; number < 100; ++number)
      ASSERT_EQ(doubler.call(number, kLongWait), 2 * number);
    EXPECT_EQ(own.client("later").call("ping", kLongWait).text(), "pong");
  });
  Server<int, int> doubler = bus->server<int, int>("double");
  Server<> later = bus->server("later");
  loop.on(doubler, [](Request<int, int>& request) { request.reply(2 * request.value()); });
  loop.on(later, [&](Request<> request) {
    loop.after(1ms, [&, kept = std::move(request)]() mutable {
      kept.reply("pong");
      loop.stop();
    });
  });
  EXPECT_EQ(loop.run_for(kLongWait), 102U);
  EXPECT_EQ(child.wait(), 0);
}

TEST_P(Loop, ServesADurableAndItsDelayedRetries) {
  StoredBus stored;
  Stream jobs = stored->stream("jobs");
  Durable durable = jobs.durable("workers");
  loop.on(durable, [&](Message message) {
    seen.push_back(message.text());
    if (message.deliveries() == 1) return static_cast<void>(message.nack(5ms));
    message.ack();
    loop.stop();
  });
  run_until_idle();
  const std::jthread writer([&] { jobs.append("job"); });
  loop.run_for(kLongWait);
  EXPECT_THAT(seen, ElementsAre("job", "job"));
}

TEST_P(Loop, IsFairUnderAFloodThatNeverEnds) {
  Publisher<> out = bus->publisher("flood");
  Subscriber flood = bus->subscribe("flood");
  Subscriber quiet = bus->subscribe("quiet");
  const Counter counter;
  loop.on(flood, [&](const UpdateView&) { out.publish("x"); });
  for (int count = 0; count < 1000; ++count) out.publish("x");
  // Each of these three sets off the next, so each must get a turn.
  loop.after(1ms, [&] { bus->put("quiet", "1"); });
  loop.on(quiet, [&](const UpdateView&) { counter.raise(); });
  loop.on(counter.descriptor, [&] {
    seen.emplace_back("descriptor");
    loop.stop();
  });
  loop.run_for(kLongWait);
  EXPECT_THAT(seen, ElementsAre("descriptor"));
  EXPECT_EQ(flood.missed(), 0U);
}

TEST_P(Loop, ASlowHandlerGivesWayAfterEachUpdate) {
  Subscriber first = bus->subscribe("a");
  Subscriber second = bus->subscribe("a");
  for (Subscriber* const each : {&first, &second}) {
    loop.on(*each, [&](const UpdateView& view) {
      seen.push_back(view.text());
      std::this_thread::sleep_for(100us);
    });
  }
  for (const char* const text : {"1", "2", "3"}) bus->put("a", text);
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("1", "1", "2", "2", "3", "3"));
}

TEST_P(Loop, ATimerKeepsItsPhaseHoweverLongItsHandlerTakes) {
  constexpr Duration kPeriod = 2ms;
  Subscriber idle = bus->subscribe("a");
  record(idle);
  std::int64_t ticks = 0;
  const Clock::time_point earliest_start = Clock::now();
  Clock::time_point latest_start;
  Clock::time_point end_of_last_call = earliest_start;
  loop.every(kPeriod, [&](std::uint64_t periods) {
    ticks += static_cast<std::int64_t>(periods);
    EXPECT_GE(Clock::now(), earliest_start + ticks * kPeriod);
    EXPECT_LT(end_of_last_call, latest_start + (ticks + 1) * kPeriod);
    std::this_thread::sleep_for(ticks % 5 == 0 ? 5ms : 1ms);
    end_of_last_call = Clock::now();
    if (ticks >= 50) loop.stop();
  });
  latest_start = Clock::now();
  loop.run_for(kLongWait);
  EXPECT_GE(ticks, 50);
}

TEST_P(Loop, ATimerThatIsSlowerThanItsPeriodStarvesNobody) {
  Subscriber in = bus->subscribe("a");
  loop.every(1ns, [&] { bus->put("a", "1"); });
  loop.on(in, [&](const UpdateView&) {
    seen.emplace_back("a");
    loop.stop();
  });
  loop.run_for(kLongWait);
  EXPECT_THAT(seen, ElementsAre("a"));
}

TEST_P(Loop, AHandlerMayRemoveItsOwnSourceAndAddOthers) {
  Subscriber in = bus->subscribe("a");
  bus->put("a", "0");
  ASSERT_TRUE(in.try_next());
  SourceId own{};
  own = loop.on(in, [&, owned = std::make_unique<std::string>("first ")](const UpdateView& view) {
    EXPECT_TRUE(loop.remove(own));
    record(in);
    seen.push_back(*owned + view.text());
  });
  for (const char* const text : {"1", "2", "3"}) bus->put("a", text);
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("first 1", "a=2", "a=3"));
  EXPECT_FALSE(loop.remove(own));
}

TEST_P(Loop, ARemovedSourceIsNotCalledThoughItWasReady) {
  Subscriber first = bus->subscribe("a");
  Subscriber second = bus->subscribe("a");
  SourceId other{};
  loop.on(first, [&](const UpdateView&) { loop.remove(other); });
  other = record(second);
  bus->put("a", "1");
  run_until_idle();
  EXPECT_THAT(seen, testing::IsEmpty());
  EXPECT_THAT(summaries(second), ElementsAre("a=1"));
}

TEST_P(Loop, HandlesMayMoveAndBeDestroyedInAnyOrder) {
  std::optional<Bus> other = open_as(bus, "other");
  Subscriber moved = other->subscribe("a");
  std::optional<Subscriber> in;
  const SourceId source = loop.on(moved, [&](const UpdateView& view) {
    seen.push_back(view.text());
    if (seen.size() == 2) in.reset();
  });
  in = std::move(moved);
  other.reset();
  for (const char* const text : {"1", "2", "3"}) bus->put("a", text);
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("1", "2"));
  EXPECT_FALSE(loop.remove(source));
  EXPECT_EQ(bus->nodes().size(), 1U);

  Subscriber survivor = bus->subscribe("b");
  record(survivor);
  run_until_idle();
  loop = Executor();
  const std::jthread writer([&] { bus->put("b", "4"); });
  EXPECT_EQ(summary(survivor.next(kLongWait)), "b=4");
}

TEST_P(Loop, NoticesWhatASubscriberGetsByItsOwnDoing) {
  bus->put("b", "1");
  Subscriber in = bus->subscribe("a");
  record(in);
  run_until_idle();
  in.add("b");
  run_until_idle();
  bus->put("a", "taken directly");
  EXPECT_TRUE(in.next(kLongWait));
  bus->put("a", "2");
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("b=1", "a=2"));
}

TEST_P(Loop, AnExceptionComesOutOfTheRunAndLosesNothingElse) {
  Subscriber in = bus->subscribe("a");
  loop.on(in, [&](const UpdateView& view) {
    if (view.text() == "2") throw std::runtime_error("bad");
    seen.push_back(view.text());
  });
  for (const char* const text : {"1", "2", "3"}) bus->put("a", text);
  EXPECT_THROW(loop.run_for(kLongWait), std::runtime_error);
  run_until_idle();
  EXPECT_THAT(seen, ElementsAre("1", "3"));
}

std::atomic<Executor*> signalled_loop;

TEST_P(Loop, StopsFromASignalHandlerFromAnotherThreadOrBeforehand) {
  Subscriber idle = bus->subscribe("a");
  record(idle);
  loop.stop();
  EXPECT_EQ(loop.run(), 0U);
  signalled_loop = &loop;
  const auto previous = std::signal(SIGUSR1, [](int) { signalled_loop.load()->stop(); });
  for (int round = 0; round < 50; ++round) {
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(round * 10us);  // To stop it at each stage of going to sleep.
      round % 2 == 0 ? loop.stop() : static_cast<void>(raise(SIGUSR1));
    });
    EXPECT_EQ(loop.run(), 0U);
  }
  std::signal(SIGUSR1, previous);
}

TEST_P(Loop, AllocatesNothingOnceRunning) {
  std::vector<Subscriber> subscribers;
  Publisher<> out = bus->publisher("a");
  int updates = 0;
  for (int count = 0; count < 5; ++count)
    loop.on(subscribers.emplace_back(bus->subscribe("a")), [&](const UpdateView&) { ++updates; });
  loop.every(200us, [&] { out.publish("x"); });
  while (updates < 10) loop.run_once(0ns);  // Its first sleep comes later.
  const std::size_t before = heap_calls();
  while (updates < 300) loop.run_once();
  EXPECT_EQ(heap_calls(), before);
}

TEST_P(Loop, WakesForAPublisherThatDefersItsWakes) {
  Subscriber in = bus->subscribe("a");
  record(in);
  Publisher<> out = bus->publisher("a", {.defer_wakes = true});
  for (int round = 0; round < 10; ++round) {
    run_until_idle();
    const std::jthread writer([&] { out.publish("x"); });
    ASSERT_EQ(loop.run_once(kLongWait), 1U);
  }
}

TEST_P(Loop, HearsThatItsBusWasRemoved) {
  bus.skip_final_check();
  Subscriber in = bus->subscribe("a");
  record(in);
  run_until_idle();
  const std::jthread remover([&] { Bus::remove(ScratchBus::kName, bus.options()); });
  EXPECT_THAT(thrown_by([&] { loop.run_for(kLongWait); }), Fails(Errc::removed));
}

TEST(Executor, CallsADescriptorsHandlerForAsLongAsItIsReadable) {
  Executor loop;
  const Counter counter;
  int calls = 0;
  const SourceId source = loop.on(counter.descriptor, [&](int descriptor) {
    EXPECT_EQ(descriptor, counter.descriptor);
    if (++calls == 3) counter.clear();
  });
  counter.raise();
  while (loop.run_once(1ms) != 0) continue;
  EXPECT_EQ(calls, 3);
  counter.raise();
  loop.remove(source);
  EXPECT_EQ(loop.run_once(1ms), 0U);
}

TEST(Executor, ThatSpinsForEverStillServesAndStops) {
  ScratchBus bus;
  Executor loop({.spin = kForever});
  std::vector<Subscriber> subscribers;
  for (int count = 0; count < 8; ++count)
    loop.on(subscribers.emplace_back(bus->subscribe(std::to_string(count))),
            [&](const UpdateView&) { loop.stop(); });
  for (int count = 0; count < 8; ++count) {
    loop.after(1ms, [&] { bus->put(std::to_string(count), "x"); });
    EXPECT_EQ(loop.run_for(kLongWait), 2U);
  }
}

TEST(Executor, RefusesWhatItCannotWaitFor) {
  ScratchBus bus;
  Executor loop;
  Subscriber in = bus->subscribe("a");
  const Counter counter;
  const auto ignore = [](const UpdateView&) {};
  const SourceId source = loop.on(in, ignore);
  loop.on(counter.descriptor, [] {});
  EXPECT_THAT(thrown_by([&] { Executor().on(in, ignore); }),
              Fails(Errc::conflict, {"in an executor already"}));
  EXPECT_THAT(thrown_by([&] { loop.on(counter.descriptor, [] {}); }),
              Fails(Errc::invalid_argument, {"has already"}));
  EXPECT_THAT(thrown_by([&] { loop.on(-1, [] {}); }), Fails(Errc::invalid_argument, {"not open"}));
  EXPECT_THAT(thrown_by([&] { loop.every(0ms, [] {}); }),
              Fails(Errc::invalid_argument, {"period"}));
  loop.after(0ms, [&] { loop.run(); });
  EXPECT_THAT(thrown_by([&] { loop.run(); }), Fails(Errc::invalid_argument, {"its own executor"}));
  bus->put("a", "1");
  EXPECT_EQ(loop.run_once(kLongWait), 1U);
  EXPECT_TRUE(loop.remove(source));
}

}  // namespace
}  // namespace latchbus::test
