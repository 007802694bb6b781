// Fan-out and fan-in. Nothing is missed: a trial fits the queue, or else has back-pressure. The
// many share one CPU and the one has the other, so the figures mean the same on any machine with
// two.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/floor.hpp"
#include "bench_timing/rounds.hpp"
#include "bench_timing/shared.hpp"
#include "publish/rows.hpp"
#include "support/crew.hpp"
#include "support/one_way.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr latchbus::PublisherOptions kLossless{.backpressure = true};
constexpr Plan kFanPlan{.duration = std::chrono::seconds(5), .warm_up_rounds = 3};
// Half a queue, so that the publisher never waits for room.
constexpr std::size_t kBurstMessages = 2048;
constexpr std::size_t kFanInMessages = std::size_t{1} << 17;
constexpr std::size_t kBusyWriters = 2;
constexpr std::size_t kManyWriters = 1000;

/// One thread takes each message from every subscriber in turn.
class FanOutPort {
 public:
  FanOutPort(Endpoint end, std::size_t subscribers, bool backpressure)
      : publisher_(end.bus.publisher<Tick>(end.own_key(), {.backpressure = backpressure})) {
    while (inboxes_.size() < subscribers) inboxes_.emplace_back(end);
  }

  void send(std::uint64_t number) { publisher_.publish(Tick::of(number)); }

  void receive(std::uint64_t number) {
    for (PolledInbox& inbox : inboxes_) {
      receive_from(inbox, number,
                   [number](const latchbus::Update& update) { update.view<Tick>().check(number); });
    }
  }

 private:
  latchbus::Publisher<Tick> publisher_;
  std::vector<PolledInbox> inboxes_;
};

Case fan_out(const std::string& name, const Scratch& scratch, std::size_t subscribers,
             std::size_t messages) {
  const auto connect = [&scratch, name, subscribers, messages](Role role) {
    return make_link<FanOutPort>(Endpoint{role, scratch.open_bus(name)},
                                 role == Role::echo ? subscribers : 1, messages > kBurstMessages);
  };
  return one_way(name, connect, messages);
}

/// A long trial gives the rate that lasts, which the subscribers' CPU bounds. A short one gives
/// the publisher's own time.
Figures measure_fan_out() {
  const Scratch scratch;
  std::vector<Case> cases;
  for (const std::size_t size : kCrowdSizes) {
    const std::string name = std::to_string(size);
    cases.push_back(fan_out(name + "_long", scratch, size, kBurstMessages * (4 + (32 / size))));
    cases.push_back(fan_out(name + "_short", scratch, size, kBurstMessages));
  }
  const Timings timings = run_rounds(cases, kFanPlan);

  Figures figures;
  for (const std::size_t size : kCrowdSizes) {
    const std::string name = std::to_string(size);
    const Samples sends_ns = timings.by_round(name + "_short", send_ns);
    const Samples deliveries = timings.by_round(name + "_long", [size](const Trial& trial) {
      return static_cast<double>(size) * messages_a_second(trial);
    });
    figures.time_ns = median(sends_ns);
    figures.add_by_placement(name + "_publish_ns", sends_ns, timings);
    figures.add_by_placement(name + "_deliveries_a_second", deliveries, timings);
    if (size == 1) continue;
    figures.add_by_placement(name + "_publish_x_one",
                             ratios(sends_ns, timings.by_round("1_short", send_ns)), timings);
  }
  return figures;
}

/// Each publisher is a thread with a key of its own, and so with a queue of its own, as a process
/// would have. A value's number is its sequence number and its publisher's together.
Turn publish_from_threads(latchbus::Bus bus, std::size_t size) {
  const auto publishers = std::make_shared<std::vector<latchbus::Publisher<Tick>>>();
  while (publishers->size() < size) {
    publishers->push_back(
        bus.publisher<Tick>("sensor/" + std::to_string(publishers->size()), kLossless));
  }
  // Each thread has a copy of this, with its own count.
  const auto job = [publishers, size, seq = std::uint64_t{0}](std::size_t member) mutable {
    for (std::size_t message = 0; message < kFanInMessages / size; ++message) {
      (*publishers)[member].publish(Tick::of((++seq * size) + member));
    }
  };
  return [crew = std::make_shared<Crew>(size, job)] {
    const double start_ns = now_ns();
    crew->run();
    return sender_samples(start_ns, kFanInMessages);
  };
}

Turn take_from_all(const latchbus::Bus& bus, std::size_t size) {
  const auto subscriber = std::make_shared<latchbus::Subscriber>(bus.subscribe("sensor/#"));
  return [subscriber, size, seqs = std::vector<std::uint64_t>(size)]() mutable {
    for (std::size_t taken = 0; taken < kFanInMessages;) {
      const std::optional<latchbus::Update> update = subscriber->try_next();
      if (!update) continue;
      const std::uint64_t member = update->view<Tick>().words[0] - (update->seq() * size);
      check_number(*update, ++seqs.at(member));
      update->view<Tick>().check((update->seq() * size) + member);
      ++taken;
    }
    return Samples{now_ns()};
  };
}

Figures measure_fan_in() {
  const Scratch scratch;
  std::vector<Case> cases;
  for (const std::size_t size : kCrowdSizes) {
    const auto prepare = [&scratch, size](Role role) {
      const latchbus::Bus bus = scratch.open_bus(std::to_string(size));
      return role == Role::ping ? publish_from_threads(bus, size) : take_from_all(bus, size);
    };
    cases.push_back({std::to_string(size), prepare});
  }
  const Timings timings = run_rounds(cases, kFanPlan);

  Figures figures{.time_ns = median(timings.by_round(cases.back().name, message_ns)), .named = {}};
  for (const Case& each : cases) {
    const Samples rates = timings.by_round(each.name, messages_a_second);
    figures.add_by_placement(each.name + "_a_second", rates, timings);
    if (each.name == "1") continue;
    figures.add_by_placement(each.name + "_x_one",
                             ratios(rates, timings.by_round("1", messages_a_second)), timings);
  }
  return figures;
}

/// Each thread has a key of its own, and publishes that many on each run.
std::shared_ptr<Crew> writers(latchbus::Bus bus, const std::string& stem, std::size_t size,
                              std::size_t messages) {
  const auto publishers = std::make_shared<std::vector<latchbus::Publisher<Tick>>>();
  while (publishers->size() < size) {
    publishers->push_back(bus.publisher<Tick>(stem + std::to_string(publishers->size())));
  }
  const auto job = [publishers, messages, seq = std::uint64_t{0}](std::size_t member) mutable {
    for (std::size_t message = 0; message < messages; ++message) {
      (*publishers)[member].publish(Tick::of(++seq));
    }
  };
  return std::make_shared<Crew>(size, job);
}

/// They have been published already.
void take_exactly(latchbus::Subscriber& subscriber, std::size_t messages) {
  std::size_t taken = 0;
  for (; const std::optional<latchbus::Update> update = subscriber.try_next(); ++taken) {
    update->view<Tick>().check(update->seq());
  }
  require(taken == messages && subscriber.missed() == 0, "an update was missed");
}

/// The quiet writers publish once, and stay. The subscriber starts on each burst when all of it is
/// queued, so that the time is its own. Its one sample is the time for an update.
Case among_quiet_writers(const std::string& name, const Scratch& scratch, std::size_t quiet) {
  const auto lines = make_shared_with_children<FloorLines>();
  const auto prepare = [&scratch, name, quiet, lines](Role role) -> Turn {
    const latchbus::Bus bus = scratch.open_bus(name);
    Baton baton(role, *lines);
    if (role == Role::ping) {
      baton.await();
      const std::shared_ptr<Crew> idle = writers(bus, "sensor/quiet/", quiet, 1);
      idle->run();
      baton.pass();
      return [baton, idle,
              busy = writers(bus, "sensor/busy/", kBusyWriters, kBurstMessages)]() mutable {
        busy->run();
        baton.pass();
        return Samples();
      };
    }
    const auto subscriber = std::make_shared<latchbus::Subscriber>(bus.subscribe("sensor/#"));
    baton.pass();
    baton.await();
    take_exactly(*subscriber, quiet);
    return [baton, subscriber]() mutable {
      constexpr std::size_t kMessages = kBusyWriters * kBurstMessages;
      baton.await();
      return Samples{time_ns([&] { take_exactly(*subscriber, kMessages); }) / kMessages};
    };
  };
  return {.name = name, .prepare = prepare};
}

Figures measure_quiet_writers() {
  const Scratch scratch;
  const Timings timings =
      run_rounds({among_quiet_writers("two", scratch, 0),
                  among_quiet_writers("many", scratch, kManyWriters - kBusyWriters)});
  const auto receive_ns = [](const Trial& trial) { return trial.echo.samples.at(0); };
  const Samples two_ns = timings.by_round("two", receive_ns);
  const Samples many_ns = timings.by_round("many", receive_ns);
  Figures figures{.time_ns = median(many_ns), .named = {}};
  figures.add_by_placement("two_ns", two_ns, timings);
  figures.add_by_placement("many_ns", many_ns, timings);
  figures.add_by_placement("x_two", ratios(many_ns, two_ns), timings);
  return figures;
}

}  // namespace

void add_fan_rows(Rows& rows) {
  rows.add_repeated("publish/fan_out", measure_fan_out);
  rows.add("publish/fan_in", measure_fan_in);
  rows.add_repeated("publish/quiet_writers", measure_quiet_writers);
}

}  // namespace bench
