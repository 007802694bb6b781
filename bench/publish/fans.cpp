// Fan-out and fan-in, with back-pressure, so that nothing is missed. The many share one CPU and the
// one has the other, so the figures mean the same on any machine with two.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/rounds.hpp"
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

/// One thread takes each message from every subscriber in turn.
class FanOutPort {
 public:
  FanOutPort(Endpoint end, std::size_t subscribers)
      : publisher_(end.bus.publisher<Tick>(end.own_key(), kLossless)) {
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
  const auto connect = [&scratch, name, subscribers](Role role) {
    return make_link<FanOutPort>(Endpoint{role, scratch.open_bus(name)},
                                 role == Role::echo ? subscribers : 1);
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

}  // namespace

void add_fan_rows(Rows& rows) {
  rows.add("publish/fan_out", measure_fan_out);
  rows.add("publish/fan_in", measure_fan_in);
}

}  // namespace bench
