// Subscribers that sleep, in `next` with no spinning, in epoll on `fd()`, or in an executor.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/descriptor.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/round_trips.hpp"
#include "bench_timing/shared.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "support/futex.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kSleepingTripsATrial = 50;
constexpr auto kTimeToFallAsleep = std::chrono::microseconds(20);
constexpr std::chrono::milliseconds kIdleTime = std::chrono::seconds(4);
// In place of no time-out, which is what a round trip waits with.
constexpr std::chrono::milliseconds kUntimed(-1);

latchbus::Subscriber subscribe_without_spinning(const Endpoint& end, latchbus::Duration deadline) {
  return end.bus.subscribe(end.other_keys(),
                           {.spin = latchbus::Duration::zero(), .deadline = deadline});
}

class NextInbox {
 public:
  explicit NextInbox(const Endpoint& end, latchbus::Duration deadline = {})
      : subscriber_(subscribe_without_spinning(end, deadline)) {}

  std::optional<latchbus::Update> take(std::chrono::milliseconds timeout = kUntimed) {
    return timeout == kUntimed ? subscriber_.next() : subscriber_.next(timeout);
  }

 private:
  latchbus::Subscriber subscriber_;
};

/// As an event loop does it: it goes back to epoll only once `try_next` has given nothing.
class DescriptorInbox {
 public:
  explicit DescriptorInbox(const Endpoint& end, latchbus::Duration deadline = {})
      : subscriber_(subscribe_without_spinning(end, deadline)),
        epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    epoll_event interest{.events = EPOLLIN, .data = {}};
    checked(::epoll_ctl(epoll_.number(), EPOLL_CTL_ADD, subscriber_.fd(), &interest), "epoll_ctl");
  }

  std::optional<latchbus::Update> take(std::chrono::milliseconds timeout = kUntimed) {
    if (std::optional<latchbus::Update> update = subscriber_.try_next()) return update;
    epoll_event event{};
    ::epoll_wait(epoll_.number(), &event, 1, static_cast<int>(timeout.count()));
    return subscriber_.try_next();
  }

 private:
  latchbus::Subscriber subscriber_;
  Descriptor epoll_;
};

/// One subscriber that is busy, in the middle of 1,000 sources that are idle. Of those, some may be
/// descriptors: few enough for the usual limit of 1,024 open files.
template <std::size_t IdleDescriptors>
class ExecutorPort {
 public:
  explicit ExecutorPort(Endpoint end) : publisher_(end.bus.publisher<Payload<32>>(end.own_key())) {
    const auto never = [](const auto&...) { require(false, "an idle source was called"); };
    for (std::size_t index = 0; index < kIdleSources; ++index) {
      if (index == kIdleSources / 2) add_busy(end);
      if (index < IdleDescriptors) {
        loop_.on(descriptors_.emplace_back(checked(::eventfd(0, EFD_CLOEXEC), "eventfd")).number(),
                 never);
      } else {
        loop_.on(subscribers_.emplace_back(end.bus.subscribe("idle/" + std::to_string(index))),
                 never);
      }
    }
  }

  void send(std::uint64_t number) { publisher_.publish(Payload<32>::of(number)); }
  void receive(std::uint64_t number) {
    while (received_ < number) loop_.run_once();
  }

 private:
  static constexpr std::size_t kIdleSources = 1000;

  void add_busy(const Endpoint& end) {
    loop_.on(subscribers_.emplace_back(end.bus.subscribe(end.other_keys())),
             [this](const latchbus::UpdateView& update) {
               require(update.seq() == ++received_ && update.missed() == 0, "an update was missed");
               update.view<Payload<32>>().check(received_);
             });
  }

  latchbus::Publisher<Payload<32>> publisher_;
  std::deque<Descriptor> descriptors_;
  std::vector<latchbus::Subscriber> subscribers_;
  latchbus::Executor loop_{{.spin = latchbus::Duration::zero()}};
  std::uint64_t received_ = 0;
};

class FutexPort {
 public:
  FutexPort(Role role, std::array<FutexWord, 2>& words)
      : outgoing_(&words.at(role == Role::ping ? 0 : 1)),
        incoming_(&words.at(role == Role::ping ? 1 : 0)) {}

  void send(std::uint64_t number) { outgoing_->set(static_cast<std::uint32_t>(number)); }
  void receive(std::uint64_t number) { incoming_->await(static_cast<std::uint32_t>(number)); }

 private:
  FutexWord* outgoing_;
  FutexWord* incoming_;
};

/// Waits before each send, until the other side is asleep. Left to itself a pair can fall into a
/// rhythm in which each answer comes before its asker has gone to sleep. A bare futex then takes
/// under a microsecond, which is no figure for sleeping.
template <Port Transport>
class Unhurried : public Transport {
 public:
  using Transport::Transport;

  void send(std::uint64_t number) {
    const Clock::time_point end = Clock::now() + kTimeToFallAsleep;
    while (Clock::now() < end) continue;
    Transport::send(number);
  }
};

/// Round trips over `Unhurried` links, less their two waits.
Case unhurried_trips(const std::string& name, const Connect& connect) {
  const auto prepare = [trips =
                            round_trips(name, connect, kSleepingTripsATrial)](Role role) -> Turn {
    return [turn = trips.prepare(role)] {
      Samples trips_ns = turn();
      for (double& trip_ns : trips_ns) trip_ns -= 2 * nanoseconds(kTimeToFallAsleep);
      return trips_ns;
    };
  };
  return {.name = name, .prepare = prepare};
}

template <class Inbox>
Case sleeping_trips(const std::string& name, const Scratch& scratch) {
  return unhurried_trips(name, [&scratch, name](Role role) {
    return make_link<Unhurried<TypedPort<32, Inbox>>>(Endpoint{role, scratch.open_bus(name)});
  });
}

Figures measure_sleeping() {
  const Scratch scratch;
  const auto words = make_shared_with_children<std::array<FutexWord, 2>>();
  const auto connect_futex = [&](Role role) {
    return make_link<Unhurried<FutexPort>>(role, *words);
  };
  const std::vector<Case> cases = {unhurried_trips("futex", connect_futex),
                                   sleeping_trips<NextInbox>("next", scratch),
                                   sleeping_trips<DescriptorInbox>("fd", scratch)};
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(5)});

  Figures figures{.time_ns = median(timings.medians("next")), .named = {}};
  for (const Case& each : cases) {
    add_percentiles(figures, each.name + "_", timings, each.name);
    figures.named[each.name + "_sleeps"] = mean(timings.by_round(each.name, sleeps_a_trip));
    if (each.name == "futex") continue;
    figures.add_by_placement(each.name + "_x_futex",
                             ratios(timings.medians(each.name), timings.medians("futex")), timings);
  }
  return figures;
}

template <std::size_t IdleDescriptors>
Case executor_trips(const std::string& name, const Scratch& scratch) {
  return unhurried_trips(name, [&scratch, name](Role role) {
    return make_link<Unhurried<ExecutorPort<IdleDescriptors>>>(
        Endpoint{role, scratch.open_bus(name)});
  });
}

/// An executor with descriptors must sleep in epoll, so it is set beside a subscriber that does.
Figures measure_executor() {
  const Scratch scratch;
  const std::vector<Case> cases = {
      sleeping_trips<NextInbox>("next", scratch), executor_trips<0>("executor", scratch),
      sleeping_trips<DescriptorInbox>("fd", scratch), executor_trips<500>("mixed", scratch)};
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(5)});

  Figures figures{.time_ns = median(timings.medians("executor")), .named = {}};
  for (const Case& each : cases) {
    add_percentiles(figures, each.name + "_", timings, each.name);
    figures.named[each.name + "_sleeps"] = mean(timings.by_round(each.name, sleeps_a_trip));
  }
  for (const auto& [name, single] : {std::pair<std::string, std::string>("executor", "next"),
                                     {"mixed", "fd"},
                                     {"mixed", "next"}}) {
    figures.add_by_placement(std::string(name).append("_x_").append(single),
                             ratios(timings.medians(name), timings.medians(single)), timings);
  }
  return figures;
}

/// How long after a deadline of 5 ms its report is in hand.
template <class Inbox>
void add_lateness(Figures& figures, const std::string& name, latchbus::Bus bus) {
  constexpr auto kDeadline = std::chrono::milliseconds(5);
  constexpr std::size_t kMisses = 300;
  Inbox inbox(Endpoint{Role::echo, bus}, kDeadline);
  latchbus::Publisher<> publisher = bus.publisher(Endpoint{Role::ping, bus}.own_key());
  Samples lateness_ns;
  for (publisher.publish("alive"); lateness_ns.size() < kMisses;) {
    const std::optional<latchbus::Update> update = inbox.take();
    if (!update || update->kind() != latchbus::Kind::stale) continue;
    lateness_ns.push_back(nanoseconds(update->age() - kDeadline));
    require(lateness_ns.back() >= 0, "a deadline was reported early");
    publisher.publish("alive");
  }
  figures.named[name + "_p50_us"] = median(lateness_ns) / 1e3;
  figures.named[name + "_p99_us"] = percentile(lateness_ns, 99) / 1e3;
}

Figures measure_deadline() {
  const Scratch scratch;
  Figures figures{.named = {}};
  add_lateness<NextInbox>(figures, "next", scratch.open_bus("next"));
  add_lateness<DescriptorInbox>(figures, "fd", scratch.open_bus("fd"));
  figures.time_ns = figures.named["next_p50_us"] * 1e3;
  return figures;
}

/// Of a whole process, with the library's threads.
struct Usage {
  double elapsed_ns;
  double cpu_ns;
  double sleeps;

  static Usage so_far() {
    timespec cpu{};
    checked(::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu), "clock_gettime");
    rusage usage{};
    checked(::getrusage(RUSAGE_SELF, &usage), "getrusage");
    return {now_ns(), (static_cast<double>(cpu.tv_sec) * 1e9) + static_cast<double>(cpu.tv_nsec),
            static_cast<double>(usage.ru_nvcsw)};
  }
};

template <class Inbox>
Usage stay_idle(latchbus::Bus bus) {
  Inbox inbox(Endpoint{Role::echo, bus});
  require(!inbox.take(std::chrono::milliseconds(100)), "an idle subscriber got an update");
  const Usage before = Usage::so_far();
  require(!inbox.take(kIdleTime), "an idle subscriber got an update");
  const Usage after = Usage::so_far();
  require(after.elapsed_ns - before.elapsed_ns >= nanoseconds(kIdleTime),
          "an idle subscriber woke early");

  bus.put(Endpoint{Role::ping, bus}.own_key(), "awake");
  const std::optional<latchbus::Update> update = inbox.take(kIdleTime);
  require(update && update->text() == "awake", "an idle subscriber missed an update");
  return {after.elapsed_ns - before.elapsed_ns, after.cpu_ns - before.cpu_ns,
          after.sleeps - before.sleeps};
}

/// Each is alone on its bus, so that no other process does its housekeeping.
Figures measure_idle() {
  const Scratch scratch;
  const auto by_next = make_shared_with_children<Usage>();
  const auto by_fd = make_shared_with_children<Usage>();
  run_pinned_pair([&] { *by_next = stay_idle<NextInbox>(scratch.open_bus("next")); },
                  [&] { *by_fd = stay_idle<DescriptorInbox>(scratch.open_bus("fd")); });
  return {.time_ns = by_next->cpu_ns,
          .named = {{"next_percent_of_core", 100 * by_next->cpu_ns / by_next->elapsed_ns},
                    {"next_wakes_a_second", 1e9 * by_next->sleeps / by_next->elapsed_ns},
                    {"fd_percent_of_core", 100 * by_fd->cpu_ns / by_fd->elapsed_ns},
                    {"fd_wakes_a_second", 1e9 * by_fd->sleeps / by_fd->elapsed_ns}}};
}

}  // namespace

void add_sleeping_rows(Rows& rows) {
  rows.add_repeated("sleeping/round_trip", measure_sleeping);
  rows.add("sleeping/executor", measure_executor);
  rows.add("sleeping/deadline", measure_deadline);
  rows.add("sleeping/idle", measure_idle);
}

}  // namespace bench
