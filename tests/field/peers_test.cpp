// Other processes die, stall, hoard and disagree, and those beside them carry on.
#include <sys/epoll.h>
#include <unistd.h>

#include <fstream>
#include <list>

#include "support/environment.hpp"

namespace field_types {
struct Pose {
  double x, y;
};
LATCHBUS_DESCRIBE(Pose, x, y);
struct Twist {
  double linear, angular;
};
LATCHBUS_DESCRIBE(Twist, linear, angular);
}  // namespace field_types

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;
using testing::SizeIs;

bool is_asleep(pid_t pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line);
  return line.find(") S ") != std::string::npos;
}

TEST(Peers, EveryBufferComesBackFromAKilledSubscriber) {
  ScratchBus bus({.capacity_bytes = 32 * kMiB});
  Publisher<> camera = bus->publisher("frame");
  const std::string frame = patterned(kMiB, 1);
  camera.publish(frame);
  const std::size_t before = bus->stats().used_bytes;

  Child viewer([&](const Channel& parent) {
    Subscriber frames = open_in_child(bus).subscribe("frame");
    std::vector<Update> held;
    while (held.size() < 4) {
      held.push_back(frames.next(kLongWait).value());
      parent.send();
    }
    for (;;) pause();
  });
  for (int taken = 0; taken < 4; ++taken) {
    viewer.receive();
    camera.publish(frame);
  }
  camera.publish(frame);
  ASSERT_GE(bus->stats().retained_bytes, 5 * kMiB) << "four are held and one is queued";

  viewer.kill();
  for (int round = 0; round < 64; ++round) camera.publish(frame);
  EXPECT_TRUE(eventually([&] { return bus->stats().used_bytes == before; }));
}

TEST(Peers, KeyStaysWholeAndWritableWhenItsPublisherIsKilledInMidPublish) {
  ScratchBus bus;
  const std::string old_value(kMiB, 'o');
  bus->put("frame", old_value);
  const std::size_t before = bus->stats().used_bytes;
  Child writer([&](const Channel& parent) {
    Bus own = open_in_child(bus);
    publish_with_interruption(own, "frame", kMiB, [&] { report_and_hang(parent); });
  });
  writer.receive();
  Publisher<> successor = [&] {
    Bus impatient = Bus::open("test", {.lock_timeout = 1ms, .directory = bus.options().directory});
    EXPECT_THAT(thrown_by([&] { impatient.put("frame", "too soon"); }),
                Fails(Errc::busy, {std::to_string(writer.pid())}));
    writer.kill();
    return bus->publisher("frame");
  }();

  EXPECT_TRUE(text_of(bus->get("frame")) == old_value);
  EXPECT_EQ(successor.publish(patterned(kMiB, 2)), 2U);
  EXPECT_TRUE(eventually([&] { return bus->stats().used_bytes == before; }));
}

TEST(Peers, OtherWaitersStillWakeWhenOneIsKilledInItsWait) {
  ScratchBus bus;
  std::list<Child> waiters;
  const auto add_waiter = [&] {
    const Child& waiter = waiters.emplace_back([&](const Channel& parent) {
      Subscriber bell = open_in_child(bus).subscribe("bell", {.start = Start::now, .spin = 0ns});
      parent.send();
      for (;;) parent.send(bell.next().value().seq());
    });
    waiter.receive();
  };
  for (int count = 0; count < 3; ++count) add_waiter();

  // Each newcomer takes over the slot of one that died asleep.
  for (int round = 0; round < 4; ++round) {
    for (const Child& waiter : waiters) {
      ASSERT_TRUE(eventually([&] { return is_asleep(waiter.pid()); }));
    }
    waiters.pop_front();
    const Seq seq = bus->put("bell", "ring");
    for (const Child& waiter : waiters) EXPECT_EQ(waiter.receive(), seq);
    add_waiter();
  }
}

TEST(Peers, ProcessStaysAliveWhenItClosesOneOfTwoHandles) {
  ScratchBus bus;
  Child twice([&](const Channel& parent) {
    std::optional<Bus> first = open_in_child(bus);
    Bus second = open_in_child(bus);
    Publisher<> kept = second.publisher("kept", {.exclusive = true});
    kept.publish("one");
    first->put("closed", "one");
    first.reset();
    open_in_child(bus).put("closed too", "one");
    parent.send();
    parent.receive();
    kept.publish("two");
  });
  twice.receive();
  bus->maintain();
  EXPECT_TRUE(bus->reader("kept").writer_alive());
  EXPECT_FALSE(bus->reader("closed").writer_alive());
  EXPECT_THAT(thrown_by([&] { bus->put("kept", "mine"); }), Fails(Errc::exclusive));
  twice.send();
  EXPECT_EQ(twice.wait(), 0);
}

TEST(Peers, ProcessInADebuggerIsNotEvictedAndResumesWithTheLatestValues) {
  ScratchBus bus;
  const std::string frame = patterned(kMiB, 1);
  bus->put("frame", frame);
  Child debugged([&](const Channel& parent) {
    Bus own = open_in_child(bus);
    Publisher<> mine = own.publisher("mine", {.exclusive = true});
    mine.publish("before");
    const Value held = own.get("frame").value();
    Subscriber ticks = own.subscribe("tick", {.queue_depth = 16});
    parent.send();
    const Seq last = parent.receive();
    const std::vector<Update> updates = drain(ticks);
    ASSERT_THAT(updates, testing::Not(IsEmpty()));
    EXPECT_EQ(updates.back().seq(), last);
    EXPECT_EQ(updates.size() + ticks.missed(), last);
    EXPECT_TRUE(held.text() == frame);
    EXPECT_EQ(mine.publish("after"), 2U);
  });
  debugged.receive();
  debugged.stop();

  Seq last = 0;
  const auto until = Clock::now() + (is_torture() ? 60s : 0s);
  for (std::uint64_t pass = 0; pass < 20 || Clock::now() < until; ++pass) {
    for (int tick = 0; tick < 10; ++tick) last = bus->put("tick", "tock");
    bus->put("frame", patterned(kMiB, pass + 2));
    await_maintenance_passes(*bus, 1);
    ASSERT_TRUE(bus->reader("mine").writer_alive());
  }
  debugged.send(last);  // First, since its wait may have run out while it was stopped.
  debugged.resume();
  EXPECT_EQ(debugged.wait(), 0);
}

TEST(Peers, StalledSubscriberAffectsNoOtherAndItsLagShows) {
  ScratchBus bus({.capacity_bytes = 32 * kMiB});
  Child stalled([&](const Channel& parent) {
    const Subscriber frames = open_in_child(bus).subscribe("frame", {.queue_depth = 64});
    report_and_hang(parent);
  });
  stalled.receive();
  stalled.stop();

  Subscriber healthy = bus->subscribe("frame");
  Publisher<> camera = bus->publisher("frame");
  const std::string frame = patterned(16 * kKiB, 1);
  for (Seq seq = 1; seq <= 4096; ++seq) {  // Twice the capacity in all.
    ASSERT_TRUE(camera.try_publish(frame));
    ASSERT_EQ(healthy.try_next().value().seq(), seq);
  }
  const std::vector<SubscriberStats> subscribers = bus->stats().subscribers;
  ASSERT_THAT(subscribers, SizeIs(2));
  for (const SubscriberStats& each : subscribers) {
    const bool is_stalled = each.pid == stalled.pid();
    EXPECT_EQ(each.lag, is_stalled ? 64 : 0);
    EXPECT_EQ(each.queued_bytes >= 64 * frame.size(), is_stalled);
  }
}

TEST(Peers, ReaderThatHoldsTooMuchAloneGetsAnErrorAndReleasingCuresIt) {
  // One runs into the limit on bytes, and the other into the limit on values.
  for (const std::size_t size : {kMiB, kMaxCopiedBytes + 1}) {
    ScratchBus bus({.capacity_bytes = 32 * kMiB});
    Bus hoarder = bus.open();
    const std::string value = patterned(size, 1);
    std::vector<Value> hoard;
    const auto hoard_all = [&] {
      while (hoard.size() <= kMaxHeldValues) {
        EXPECT_NO_THROW(bus->put("frame", value));
        hoard.push_back(hoarder.get("frame").value());
      }
    };
    EXPECT_THAT(thrown_by(hoard_all), Fails(Errc::limit, {"Release"}));
    EXPECT_EQ(status_of([&] {
                Bus other = open_in_child(bus);
                other.put("frame", value);
                EXPECT_TRUE(text_of(other.get("frame")) == value);
              }),
              0);
    hoard.resize(hoard.size() - 2);
    EXPECT_TRUE(text_of(hoarder.get("frame")) == value);
  }
}

TEST(Peers, ErrorNamesBothSidesWhenValueTypesDiffer) {
  using field_types::Pose;
  using field_types::Twist;
  ScratchBus bus;
  Reader<Twist> early = bus->reader<Twist>("arm");
  ASSERT_EQ(status_of([&] { open_in_child(bus).publisher<Pose>("arm").publish({1, 2}); }), 0);

  const auto names_both = Fails(Errc::type_mismatch, {"Pose", "Twist"});
  EXPECT_THAT(thrown_by([&] { bus->publisher<Twist>("arm"); }), names_both);
  EXPECT_THAT(thrown_by([&] { early.read(); }), names_both);
  EXPECT_THAT(thrown_by([&] { std::ignore = bus->get("arm")->as<Twist>(); }), names_both);
}

/// An epoll set with a subscriber in it.
class EventLoop {
 public:
  EventLoop(Subscriber& subscriber, std::uint32_t events) : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    epoll_event wanted{events, {}};
    must(epoll_ctl(epoll_, EPOLL_CTL_ADD, subscriber.fd(), &wanted) == 0, "epoll_ctl");
  }
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop() { close(epoll_); }

  [[nodiscard]] bool wakes_within(Duration timeout) const {
    epoll_event event{};
    return epoll_wait(epoll_, &event, 1, static_cast<int>(timeout / 1ms)) == 1;
  }

 private:
  int epoll_;
};

TEST(Peers, DescriptorLosesNoWakeUpAndDoesNotSpinInAnEpollLoop) {
  static constexpr Seq kRounds = 3000;
  for (const std::uint32_t events : {std::uint32_t{EPOLLIN}, std::uint32_t{EPOLLIN | EPOLLET}}) {
    ScratchBus bus;
    Subscriber pings = bus->subscribe("ping");
    const EventLoop loop(pings, events);
    // It sends the next only once the last has been seen, so one lost wake-up stops both for good.
    // Answering from inside the drain makes that next one race with the rearming.
    Child pinger([&](const Channel&) {
      Bus own = open_in_child(bus);
      Subscriber pongs = own.subscribe("pong");
      for (Seq round = 0; round < kRounds; ++round) {
        own.put("ping", "");
        ASSERT_TRUE(pongs.next(kLongWait));
      }
    });
    Seq wake_ups = 0;
    for (Seq seen = 0; seen < kRounds; ++wake_ups) {
      ASSERT_TRUE(loop.wakes_within(kLongWait)) << "after " << seen;
      while (pings.try_next()) seen = bus->put("pong", "");
    }
    EXPECT_EQ(pinger.wait(), 0);
    EXPECT_LE(wake_ups, 3 * kRounds);

    // The writer has closed its end, which would leave an ordinary pipe readable for ever.
    EXPECT_THAT(drain(pings), IsEmpty());
    await_maintenance_passes(*bus, 2);
    EXPECT_FALSE(loop.wakes_within(0ms));
  }
}

}  // namespace
}  // namespace latchbus::test
