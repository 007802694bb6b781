// The time that one publish takes when its subscribers are asleep, with and without `defer_wakes`.
// Each subscriber is a thread of the other process, and they share its CPU.
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/rounds.hpp"
#include "bench_timing/shared.hpp"
#include "keys/population.hpp"
#include "publish/rows.hpp"
#include "support/crew.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kWakesATrial = 11;
constexpr const char* kAlarmKey = "arm/alarm";

/// Each subscriber adds one as it starts a trial, and one for each update.
using Progress = std::atomic<std::uint64_t>;

/// The publisher's samples.
enum WakeFigure : std::uint8_t { kPublishTime, kTimeToLastSubscriber };

/// It yields, since the thread that makes deferred wake-ups shares this CPU.
void yield_until(const auto& condition) {
  while (!condition()) ::sched_yield();
}

Turn wake_sleepers(latchbus::Bus bus, bool deferred, std::size_t sleepers,
                   const Progress& progress) {
  const auto publisher = std::make_shared<latchbus::Publisher<Tick>>(
      bus.publisher<Tick>(kAlarmKey, {.defer_wakes = deferred}));
  return [=, &progress, number = std::uint64_t{0}, expected = std::uint64_t{0},
          random = make_random()]() mutable {
    const auto await_all = [&] {
      expected += sleepers;
      yield_until([&] { return progress >= expected; });
    };
    // Long enough for the last to fall asleep, and at any phase of the wake interval.
    std::uniform_real_distribution<double> gap_ns(
        50'000, 50'000 + nanoseconds(latchbus::BusOptions{}.wake_interval));
    const double clock_ns = clock_reading_ns();
    Samples publish_ns;
    Samples delivery_ns;
    await_all();
    for (std::size_t wake = 0; wake < kWakesATrial; ++wake) {
      yield_until([end_ns = now_ns() + gap_ns(random)] { return now_ns() >= end_ns; });
      const double start_ns = now_ns();
      publish_ns.push_back(time_ns([&] { publisher->publish(Tick::of(++number)); }) - clock_ns);
      await_all();
      delivery_ns.push_back(now_ns() - start_ns);
    }
    return Samples{median(publish_ns), median(delivery_ns)};
  };
}

/// Its one sample is the context switches of a subscriber for each update.
Turn sleep_in_threads(const latchbus::Bus& bus, std::size_t sleepers, Progress& progress) {
  const auto subscribers = std::make_shared<std::vector<latchbus::Subscriber>>();
  while (subscribers->size() < sleepers) {
    subscribers->push_back(bus.subscribe(kAlarmKey, {.spin = latchbus::Duration::zero()}));
  }
  const auto sleeps = std::make_shared<Samples>(sleepers);
  const auto job = [=, &progress, number = std::uint64_t{0}](std::size_t member) mutable {
    const double sleeps_before = sleeps_so_far();
    ++progress;
    for (std::size_t wake = 0; wake < kWakesATrial; ++wake) {
      const latchbus::Update update = (*subscribers)[member].next().value();
      check_number(update, ++number);
      update.view<Tick>().check(number);
      ++progress;
    }
    (*sleeps)[member] = (sleeps_so_far() - sleeps_before) / kWakesATrial;
  };
  return [sleeps, crew = std::make_shared<Crew>(sleepers, job)] {
    crew->run();
    return Samples{mean(*sleeps)};
  };
}

Case waking(const std::string& name, const Scratch& scratch, bool deferred, std::size_t sleepers) {
  const auto prepare = [=, &scratch, progress = make_shared_with_children<Progress>()](Role role) {
    const latchbus::Bus bus = scratch.open_bus(name);
    return role == Role::ping ? wake_sleepers(bus, deferred, sleepers, *progress)
                              : sleep_in_threads(bus, sleepers, *progress);
  };
  return {.name = name, .prepare = prepare};
}

Figures measure_sleepers(std::size_t sleepers) {
  const Scratch scratch;
  const std::vector<Case> cases = {waking("waking", scratch, false, sleepers),
                                   waking("deferred", scratch, true, sleepers)};
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(2)});
  const auto by_round = [&](const std::string& name, WakeFigure figure) {
    return timings.by_round(name,
                            [figure](const Trial& trial) { return trial.ping.samples[figure]; });
  };

  Figures figures{.time_ns = median(by_round("waking", kPublishTime)), .named = {}};
  for (const Case& each : cases) {
    figures.add_by_placement(each.name + "_publish_ns", by_round(each.name, kPublishTime), timings);
    figures.named[each.name + "_last_awake_ns"] =
        median(by_round(each.name, kTimeToLastSubscriber));
    figures.named[each.name + "_sleeps"] =
        mean(timings.by_round(each.name, [](const Trial& trial) { return trial.echo.samples[0]; }));
  }
  figures.add_by_placement(
      "x_deferred", ratios(by_round("waking", kPublishTime), by_round("deferred", kPublishTime)),
      timings);
  return figures;
}

}  // namespace

void add_sleeper_rows(Rows& rows) {
  for (const std::size_t sleepers : kCrowdSizes) {
    rows.add("publish/sleepers/" + std::to_string(sleepers),
             [sleepers] { return measure_sleepers(sleepers); });
  }
}

}  // namespace bench
