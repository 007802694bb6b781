// Signals, short-lived threads, real-time priorities and a wall clock that will not keep still.
#include <sched.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "field/interposition.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

std::atomic<std::uint64_t> signals_taken = 0;

/// Interrupts this process's system calls ten thousand times a second, and does not restart them.
void start_signal_storm() {
  struct sigaction action{};
  action.sa_handler = [](int) { ++signals_taken; };
  must(sigaction(SIGALRM, &action, nullptr) == 0, "sigaction");
  const itimerval often{{0, 100}, {0, 100}};
  must(setitimer(ITIMER_REAL, &often, nullptr) == 0, "setitimer");
}

void expect_to_last(Duration least, const std::function<void()>& wait) {
  const Clock::time_point start = Clock::now();
  wait();
  EXPECT_GE(Clock::now() - start, least);
}

/// Each kind of wait runs its full time, and then ends.
void expect_time_outs_to_hold(const Site& site) {
  static constexpr Duration kTimeout = 50ms;
  Bus bus = site.open({.lock_timeout = kTimeout});
  Subscriber subscriber = bus.subscribe("queue", {.queue_depth = 2});
  expect_to_last(kTimeout, [&] { EXPECT_FALSE(subscriber.next(kTimeout)); });

  Publisher<> publisher =
      bus.publisher("queue", {.backpressure = true, .backpressure_timeout = kTimeout});
  while (publisher.try_publish("filling")) {
  }
  expect_to_last(kTimeout, [&] {
    EXPECT_THAT(thrown_by([&] { publisher.publish("more"); }), Fails(Errc::full));
  });
  expect_to_last(
      kTimeout, [&] { EXPECT_THAT(thrown_by([&] { bus.put("locked", ""); }), Fails(Errc::busy)); });
}

/// Keeps the lock of the key "locked" until it is sent a word.
class LockHolder : public Child {
 public:
  explicit LockHolder(
      const Site& site, const std::function<void()>& prepare = [] {})
      : Child([&](const Channel& parent) {
          prepare();
          Bus bus = site.open({.housekeeping_thread = false});
          bus.put("locked", std::string(kMiB, 'o'));
          publish_with_interruption(bus, "locked", kMiB, [&] {
            parent.send();
            parent.receive();
          });
        }) {
    receive();
  }
};

TEST(Signals, StormNeitherEndsNorProlongsAWait) {
  const Site site;
  const LockHolder holder(site);
  Child program([&](const Channel& parent) {
    start_signal_storm();
    expect_time_outs_to_hold(site);
    EXPECT_GT(signals_taken, 0U);
    Subscriber subscriber = site.open().subscribe("news");
    parent.send();
    EXPECT_EQ(text_of(subscriber.next()), "at last");
  });
  program.receive();
  Bus bus = site.open();
  await_maintenance_passes(bus, 2);
  bus.put("news", "at last");
  EXPECT_EQ(program.wait(), 0);
}

TEST(Signals, StormDoesNotFailCreationOrGrowth) {
  const Site site;
  const std::string frame = patterned(16 * kMiB, 1);
  const auto program = [&] {
    start_signal_storm();
    for (int round = 0; round < 4; ++round) {
      Bus bus = site.open({.preallocate_bytes = 8 * kMiB});
      bus.subscribe("frame").fd();
      bus.put("frame", frame);
      EXPECT_THAT(bus.check().damage, IsEmpty());
      EXPECT_TRUE(site.remove());
    }
    EXPECT_GT(signals_taken, 0U);
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(Signals, HousekeepingThreadTakesNone) {
  const Site site;
  const auto program = [&] {
    // Blocked only after opening, as by a program that sets up its signalfd late. Each would kill
    // the process if any thread were open to it.
    Bus bus = site.open();
    sigset_t signals;
    pthread_sigmask(SIG_SETMASK, nullptr, &signals);
    EXPECT_EQ(sigismember(&signals, SIGTERM), 0) << "opening changed the caller's mask";
    await_maintenance_passes(bus, 1);
    for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGPIPE, SIGRTMIN + 1}) {
      if (number == SIGPIPE && kSanitized) continue;  // TSan's own thread takes it.
      sigemptyset(&signals);
      sigaddset(&signals, number);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      kill(getpid(), number);
      await_maintenance_passes(bus, 1);
      EXPECT_EQ(sigwaitinfo(&signals, nullptr), number);
    }
  };
  EXPECT_EQ(status_of(program), 0);
}

TEST(WallClock, StepsDoNotAffectTimeOutsAgesOrExpiry) {
  for (const std::chrono::seconds step : {24h, -24h}) {
    const Site site;
    const LockHolder holder(site);
    const auto program = [&] {
      alarm(60);  // A deadline taken from the false clock may lie days ahead.
      step_wall_clock_at_each_reading(step);
      const auto first = std::chrono::system_clock::now();
      ASSERT_GT(std::chrono::abs(std::chrono::system_clock::now() - first), 23h);
      expect_time_outs_to_hold(site);

      Bus bus = site.open();
      bus.configure("lasting", {.ttl = 1h});
      const Clock::time_point before = Clock::now();
      bus.put("lasting", "value");
      const Clock::time_point after = Clock::now();
      await_maintenance_passes(bus, 3);  // Which shows that values still do expire.

      const Value value = bus.get("lasting").value();
      // The bus reads the clock by way of the cycle counter, and may be a little out.
      constexpr Duration kSlack = 10ms;
      const Duration least = Clock::now() - after - kSlack;
      const Duration age = value.age();
      EXPECT_GE(age, least);
      EXPECT_LE(age, Clock::now() - before + kSlack);
    };
    EXPECT_EQ(status_of(program), 0);
  }
}

TEST(Threads, ManyShortLivedOnesUseUpNothing) {
  // `stats` would not wait for a thread that is part-way through freeing their channels.
  ScratchBus bus({.housekeeping_thread = false});
  Subscriber subscriber = bus->subscribe("key");
  const auto publish_from_a_new_thread = [&] {
    std::jthread([&] { EXPECT_NO_THROW(bus->put("key", patterned(200, 1))); }).join();
    return drain(subscriber).size();
  };
  const auto bytes_at_rest = [&] {
    static_cast<void>(bus->stats());  // It closes the channels of threads that have gone.
    drain(subscriber);
    return bus->stats().subscriber_bytes;
  };
  publish_from_a_new_thread();
  const std::size_t before = bytes_at_rest();
  for (std::size_t count = 0; count <= kMaxWriters; ++count) {
    ASSERT_EQ(publish_from_a_new_thread(), 1U);
  }
  EXPECT_EQ(bytes_at_rest(), before);
}

TEST(Threads, WriterPastTheLimitIsRefusedUntilAnotherEnds) {
  ScratchBus bus({.lock_timeout = kLongWait, .housekeeping_thread = false});
  bus->put("key", "from the main thread");
  {
    std::latch written(kMaxWritersPerProcess - 1);
    std::latch finished(1);
    std::vector<std::jthread> threads;
    while (threads.size() < kMaxWritersPerProcess - 1) {
      threads.emplace_back([&] {
        EXPECT_NO_THROW(bus->put("key", "value"));
        written.count_down();
        finished.wait();
      });
    }
    written.wait();
    std::jthread([&] {
      EXPECT_THAT(thrown_by([&] { bus->put("key", "one too many"); }),
                  Fails(Errc::limit, {std::to_string(kMaxWritersPerProcess), "fewer threads"}));
    }).join();
    finished.count_down();
  }
  std::jthread([&] { EXPECT_EQ(bus->put("key", "value"), kMaxWritersPerProcess + 1); }).join();
}

void run_in_real_time() {
  // The kernel kills a real-time thread that computes for this long without sleeping. That both
  // fails the test and spares the machine.
  constexpr rlim_t kMicroseconds = 200'000;
  const rlimit bound{kMicroseconds, kMicroseconds};
  must(setrlimit(RLIMIT_RTTIME, &bound) == 0, "setrlimit");
  const sched_param priority{1};
  must(sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "sched_setscheduler");
}

TEST(RealTime, WriterLetsAPreemptedLockHolderOnItsCoreFinish) {
  if (!permitted(run_in_real_time)) GTEST_SKIP() << "needs SCHED_FIFO (CAP_SYS_NICE)";
  const auto stay_on_one_core = [core = sched_getcpu()] {
    cpu_set_t cores{};
    CPU_SET(core, &cores);
    must(sched_setaffinity(0, sizeof cores, &cores) == 0, "sched_setaffinity");
  };
  const Site site;
  LockHolder holder(site, stay_on_one_core);
  const auto program = [&] {
    Bus bus = site.open({.lock_timeout = kLongWait});
    stay_on_one_core();
    run_in_real_time();
    holder.send();  // It is now ready to run, and cannot until this thread sleeps.
    EXPECT_EQ(bus.put("locked", "urgent"), 3U);
  };
  EXPECT_EQ(status_of(program), 0);
  EXPECT_EQ(holder.wait(), 0);
}

TEST(RealTime, HousekeepingThreadDoesNotInheritThePriority) {
  if (!permitted(run_in_real_time)) GTEST_SKIP() << "needs SCHED_FIFO (CAP_SYS_NICE)";
  const Site site;
  const auto program = [&] {
    const std::set<std::string> before = names_in("/proc/self/task");
    run_in_real_time();
    const Bus bus = site.open();
    std::vector<int> policies;
    for (const std::string& thread : names_in("/proc/self/task")) {
      if (!before.contains(thread)) policies.push_back(sched_getscheduler(std::stoi(thread)));
    }
    EXPECT_THAT(policies, testing::Contains(SCHED_OTHER));
  };
  EXPECT_EQ(status_of(program), 0);
}

}  // namespace
}  // namespace latchbus::test
