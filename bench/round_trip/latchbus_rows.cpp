// latchbus's polled round trips, beside the floor and nothing else.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include "bench_timing/round_trips.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

void add_tail_ratio(Figures& figures, const Timings& timings, const std::string& name) {
  const auto ratio_in = [&](Placement placement) {
    return percentile(timings.pooled(name, placement), 99.9) /
           percentile(timings.pooled(kFloor, placement), 99.9);
  };
  figures.named["p99.9_x_floor"] = ratio_in(Placement::any);
  for (const Placement placement : timings.placements_seen()) {
    figures.named[std::string("p99.9_x_floor_") + name_of(placement)] = ratio_in(placement);
  }
}

Figures measure_one_size(Shape shape) {
  const Entrant entrant = latchbus_entrants({shape}, Traffic::round_trips).front();
  const std::string& name = entrant.name;
  const Timings timings = run_rounds({round_trips(name, entrant.connect, entrant.trial)});

  Figures figures;
  add_percentiles(figures, "", timings, name);
  add_percentiles(figures, "floor_", timings, kFloor);
  figures.time_ns = figures.named["p50"];
  figures.add_by_placement("x_floor", times_floor(timings, name), timings);
  add_tail_ratio(figures, timings, name);
  // The ratio of the trials' means counts the tail, and is finer than the clock's tick.
  const auto trial_mean = [](const Trial& trial) { return mean(trial.ping.samples); };
  figures.add_by_placement(
      "mean_x_floor",
      ratios(timings.by_round(name, trial_mean), timings.by_round(kFloor, trial_mean)), timings);
  // Gives away a polled subscriber that sleeps.
  const double sleeps = mean(timings.by_round(name, sleeps_a_trip));
  if (sleeps >= 0.001) figures.named["sleeps"] = sleeps;
  return figures;
}

Figures measure_loans() {
  Shapes shapes;
  for (const std::size_t bytes : {4 * kKiB, 64 * kKiB, kMiB, 4 * kMiB, 16 * kMiB, 64 * kMiB}) {
    shapes.push_back(shape_of(bytes));
  }
  std::vector<Case> cases;
  for (const Entrant& entrant : latchbus_entrants(shapes, Traffic::round_trips)) {
    cases.push_back(round_trips(size_name(entrant.shape.bytes), entrant.connect, entrant.trial));
  }
  const Timings timings = run_rounds(cases, {.duration = std::chrono::seconds(4)});

  Figures figures;
  figures.add_by_placement("floor_p50", timings.medians(kFloor), timings);
  for (const Case& size : cases) {
    add_percentiles(figures, size.name + "_", timings, size.name);
    Figures own;
    own.add_by_placement("x_floor", times_floor(timings, size.name), timings);
    for (const auto& [name, ratio] : own.named) {
      figures.named[size.name + "_" + name] = ratio;
      figures.named["worst_" + name] = std::max(figures.named["worst_" + name], ratio);
    }
  }
  const Samples largest_ns = timings.medians(cases.back().name);
  figures.time_ns = median(largest_ns);
  figures.named["percent_apart"] =
      100 * std::abs(median_ratio(largest_ns, timings.medians(cases.front().name)) - 1);
  return figures;
}

}  // namespace

void add_latchbus_round_trips(Rows& rows) {
  const std::string stem = "round_trip/latchbus/";
  rows.add_repeated(stem + "32B", [] { return measure_one_size(shape_of(32)); });
  rows.add_repeated(stem + "loans", measure_loans);
  rows.add(stem + "filled_4KiB", [] { return measure_one_size({4 * kKiB, 4 * kKiB}); });
}

}  // namespace bench
