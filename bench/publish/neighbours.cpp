// What a publisher pays for whatever else is on its bus. Options are the defaults.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/rounds.hpp"
#include "keys/population.hpp"
#include "publish/rows.hpp"
#include "support/one_way.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kPublishesATrial = 50'000;
constexpr std::size_t kOtherSubscribers = 500;
constexpr const char* kOwnKey = "arm/command";

/// Publishes a trial of values that hold their own sequence numbers. Its samples are the times at
/// which it started and ended.
Turn publishing(latchbus::Bus bus, const std::string& key) {
  const auto publisher = std::make_shared<latchbus::Publisher<Tick>>(bus.publisher<Tick>(key));
  const std::optional<latchbus::Value> present = bus.get(key);
  return [bus, publisher, number = present ? present->seq() : 0]() mutable {
    const std::uint64_t last = number + kPublishesATrial;
    const double start_ns = now_ns();
    for (std::uint64_t next = number + 1; next <= last; ++next) publisher->publish(Tick::of(next));
    const double end_ns = now_ns();
    number = last;
    const std::optional<latchbus::Value> value = bus.get(publisher->key());
    require(value && value->seq() == last && value->as<Tick>().number() == last,
            "a key does not hold what was last published");
    return Samples{start_ns, end_ns};
  };
}

Samples stand_by() { return {}; }

/// The time for a publish, over all that either process made.
double publish_ns(const Trial& trial) {
  const Samples& first = trial.ping.samples;
  const Samples& second = trial.echo.samples;
  if (second.empty()) return (first[1] - first[0]) / kPublishesATrial;
  return (std::max(first[1], second[1]) - std::min(first[0], second[0])) / (2 * kPublishesATrial);
}

/// The pinging process publishes on the bus that has the case's name.
Case publishing_beside(const std::string& name, const Scratch& scratch,
                       const std::function<Turn(latchbus::Bus)>& neighbour) {
  const auto prepare = [&scratch, name, neighbour](Role role) {
    const latchbus::Bus bus = scratch.open_bus(name);
    return role == Role::ping ? publishing(bus, kOwnKey) : neighbour(bus);
  };
  return {.name = name, .prepare = prepare};
}

Turn nobody(const latchbus::Bus& /*bus*/) { return stand_by; }

/// Each follows one key or one branch, but for ten whose pattern starts with a wildcard.
std::string other_pattern(const Key& key) {
  const std::string name(key.name());
  const std::size_t second_level = name.find('/');
  const std::size_t third_level = name.find('/', second_level + 1);
  if (key.index() < 10) return '+' + name.substr(second_level);
  return key.index() % 2 == 0 ? name : name.substr(0, third_level) + "/#";
}

Turn crowd(latchbus::Bus bus) {
  create(bus, keys_from(0, kMillion));
  const auto subscribers = std::make_shared<std::vector<latchbus::Subscriber>>();
  const std::vector<Key> followed = keys_from(0, kOtherSubscribers);
  for (const Key& key : followed) {
    subscribers->push_back(bus.subscribe(other_pattern(key), {.start = latchbus::Start::now}));
  }
  create(bus, followed);
  for (latchbus::Subscriber& subscriber : *subscribers) {
    require(subscriber.try_next().has_value(), "a subscriber did not hear of its own key");
    while (subscriber.try_next()) continue;
  }
  return [subscribers] {
    for (latchbus::Subscriber& subscriber : *subscribers) {
      require(!subscriber.try_next(), "a subscriber heard of another's key");
    }
    return Samples();
  };
}

Case delivery_on(const std::string& bus, const Scratch& scratch) {
  const auto connect = [&scratch, bus](Role role) {
    return make_link<TypedPort<sizeof(Tick)>>(Endpoint{role, scratch.open_bus(bus)},
                                              latchbus::PublisherOptions{.backpressure = true});
  };
  return one_way("delivered_" + bus, connect, kPublishesATrial);
}

/// Both with no subscriber to the key, and with one that misses nothing.
Figures measure_crowded() {
  const Scratch scratch;
  const Timings timings = run_rounds(
      {publishing_beside("empty", scratch, nobody), publishing_beside("crowded", scratch, crowd),
       delivery_on("empty", scratch), delivery_on("crowded", scratch)});
  Figures figures;
  const auto compare = [&](const std::string& prefix, const auto& cost_ns) {
    const Samples empty_ns = timings.by_round(prefix + "empty", cost_ns);
    const Samples crowded_ns = timings.by_round(prefix + "crowded", cost_ns);
    figures.add_by_placement(prefix + "empty_ns", empty_ns, timings);
    figures.add_by_placement(prefix + "crowded_ns", crowded_ns, timings);
    figures.add_by_placement(prefix + "x_empty", ratios(crowded_ns, empty_ns), timings);
    // A median would hide a maintenance pass that holds the publisher up now and then.
    figures.named[prefix + "mean_x_empty"] = mean(crowded_ns) / mean(empty_ns);
  };
  compare("", publish_ns);
  compare("delivered_", message_ns);
  figures.time_ns = figures.named["crowded_ns"];
  return figures;
}

/// Polls until it has the version `last`. Those before it may have been conflated.
void follow_until(latchbus::Subscriber& subscriber, std::uint64_t last) {
  for (std::uint64_t seen = 0; seen != last;) {
    const std::optional<latchbus::Update> update = subscriber.try_next();
    if (!update) continue;
    require(update->seq() > seen, "updates came out of order");
    seen = update->seq();
    update->view<Tick>().check(seen);
  }
}

Turn live_subscriber(const latchbus::Bus& bus) {
  const auto subscriber = std::make_shared<latchbus::Subscriber>(bus.subscribe(kOwnKey));
  return [subscriber, last = std::uint64_t{0}]() mutable {
    follow_until(*subscriber, last += kPublishesATrial);
    return Samples();
  };
}

void subscribe_and_stop(const latchbus::Bus& bus) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // No other signal ends a stopped process.
  latchbus::Subscriber subscriber = bus.subscribe(kOwnKey);
  std::raise(SIGSTOP);
  follow_until(subscriber, bus.get(kOwnKey).value().seq());
}

void await_stop(const Child& child) {
  siginfo_t change{};
  checked(::waitid(P_PID, static_cast<id_t>(child.pid()), &change, WSTOPPED | WEXITED | WNOWAIT),
          "waitid");
}

/// A stopped subscriber is owed the newest frames, so they are written for it as for a live one.
/// Beside a live one, which has the same frames, it should add nothing.
Figures measure_stopped() {
  const Scratch scratch;
  Child alone([&] { subscribe_and_stop(scratch.open_bus("stopped")); });
  Child beside([&] { subscribe_and_stop(scratch.open_bus("both")); });
  for (const Child* const child : {&alone, &beside}) await_stop(*child);
  const Timings timings = run_rounds({publishing_beside("live", scratch, live_subscriber),
                                      publishing_beside("both", scratch, live_subscriber),
                                      publishing_beside("stopped", scratch, nobody),
                                      publishing_beside("none", scratch, nobody)});
  for (Child* const child : {&alone, &beside}) {
    ::kill(child->pid(), SIGCONT);
    child->join();
  }

  const Samples live_ns = timings.by_round("live", publish_ns);
  const Samples stopped_ns = timings.by_round("stopped", publish_ns);
  Figures figures{.time_ns = median(stopped_ns), .named = {}};
  figures.add_by_placement("live_ns", live_ns, timings);
  figures.add_by_placement("stopped_ns", stopped_ns, timings);
  figures.add_by_placement("x_live", ratios(stopped_ns, live_ns), timings);
  figures.add_by_placement("both_x_live", ratios(timings.by_round("both", publish_ns), live_ns),
                           timings);
  const Samples none_ns = timings.by_round("none", publish_ns);
  figures.add_by_placement("none_ns", none_ns, timings);
  figures.add_by_placement("x_none", ratios(stopped_ns, none_ns), timings);
  return figures;
}

std::string joint_key(Role role) { return role == Role::ping ? "arm/joint/0" : "arm/joint/1"; }

/// The same two on a bus each show what the machine allows.
Figures measure_two_publishers() {
  const Scratch scratch;
  // One process makes the keys, one after the other, so that they lie side by side.
  Child([&] {
    latchbus::Bus bus = scratch.open_bus("two");
    for (const Role role : {Role::ping, Role::echo}) {
      bus.publisher<Tick>(joint_key(role)).publish(Tick::of(1));
    }
  }).join();
  const auto together = [&](Role role) {
    return publishing(scratch.open_bus("two"), joint_key(role));
  };
  const auto apart = [&](Role role) {
    return publishing(scratch.open_bus(name_of(role)), joint_key(role));
  };
  const Timings timings = run_rounds(
      {publishing_beside("one", scratch, nobody), {"two", together}, {"two_buses", apart}});

  const Samples one_ns = timings.by_round("one", publish_ns);
  const Samples two_ns = timings.by_round("two", publish_ns);
  Figures figures{
      .time_ns = median(two_ns),
      .named = {{"one_a_second", 1e9 / median(one_ns)}, {"two_a_second", 1e9 / median(two_ns)}}};
  figures.add_by_placement("x_one", ratios(one_ns, two_ns), timings);
  figures.add_by_placement("two_buses_x_one",
                           ratios(one_ns, timings.by_round("two_buses", publish_ns)), timings);
  return figures;
}

}  // namespace

void add_neighbour_rows(Rows& rows) {
  rows.add_repeated("publish/crowded", measure_crowded);
  rows.add_repeated("publish/stopped", measure_stopped);
  rows.add_repeated("publish/two", measure_two_publishers);
}

}  // namespace bench
