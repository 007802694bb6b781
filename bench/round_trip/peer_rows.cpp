// Round trips of latchbus and its peers, in the same rounds.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "bench_timing/round_trips.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

std::string case_name(const Entrant& entrant) {
  return entrant.name + "_" + size_name(entrant.shape.bytes);
}

Timings time_round_trips(const Field& field, const Plan& plan) {
  std::vector<Case> cases;
  cases.reserve(field.entrants.size());
  for (const Entrant& entrant : field.entrants) {
    cases.push_back(round_trips(case_name(entrant), entrant.connect, entrant.trial));
  }
  return run_rounds(cases, plan);
}

std::vector<const Entrant*> fastest(const Field& field, std::size_t bytes, const Timings& timings,
                                    Placement placement) {
  return best_entrants(field.entrants, bytes, [&](const Entrant& entrant) {
    return timings.median_in(placement, timings.medians(case_name(entrant)));
  });
}

/// The x of a point is 100 for the time that one trip in 100 exceeds. A line ends where fewer than
/// ten trips lie beyond it.
Series percentile_series(const std::string& label, const Samples& trips_ns) {
  Series series{.label = label};
  for (const double one_in : {2, 4, 10, 30, 100, 300, 1000, 3000, 10'000}) {
    if (static_cast<double>(trips_ns.size()) < 10 * one_in) break;
    series.points.emplace_back(one_in, percentile(trips_ns, 100 - (100 / one_in)));
  }
  return series;
}

Plot latency_plot(const Field& field, std::size_t bytes, const Timings& timings) {
  const Placement placement = plotted_placement(timings);
  Plot plot = start_plot("latency", timings);
  plot.numbers["bytes"] = static_cast<double>(bytes);
  for (const Entrant* entrant : fastest(field, bytes, timings, placement)) {
    plot.series.push_back(
        percentile_series(entrant->label, timings.pooled(case_name(*entrant), placement)));
  }
  plot.series.push_back(percentile_series("The floor", timings.pooled(kFloor, placement)));
  return plot;
}

Figures measure_peers(Shape shape, std::chrono::seconds duration, bool plotted) {
  const Field field = whole_field({shape}, Traffic::round_trips);
  const Timings timings = time_round_trips(field, {.duration = duration});
  const Samples own_ns = timings.medians(case_name(field.entrants.front()));

  Figures figures{.time_ns = median(own_ns), .named = {}, .remark = field.remark};
  add_percentiles(figures, "floor_", timings, kFloor);
  for (const Entrant& entrant : field.entrants) {
    const std::string name = case_name(entrant);
    add_percentiles(figures, entrant.name + "_", timings, name);
    figures.add_by_placement(entrant.name + "_x_floor", times_floor(timings, name), timings);
    if (&entrant == &field.entrants.front()) continue;
    figures.named[entrant.name + "_x_latchbus"] = median_ratio(timings.medians(name), own_ns);
  }
  if (plotted) figures.plot = latency_plot(field, shape.bytes, timings);
  return figures;
}

Plot sizes_plot(const Field& field, const Shapes& shapes, const Timings& timings) {
  const Placement placement = plotted_placement(timings);
  Plot plot = start_plot("sizes", timings);
  const auto add_point = [&](const std::string& label, const std::string& name, Shape shape) {
    auto series = std::ranges::find(plot.series, label, &Series::label);
    if (series == plot.series.end()) series = plot.series.insert(series, {.label = label});
    series->points.emplace_back(static_cast<double>(shape.bytes),
                                timings.median_in(placement, timings.medians(name)));
  };
  for (const Shape shape : shapes) {
    for (const Entrant* entrant : fastest(field, shape.bytes, timings, placement)) {
      add_point(entrant->label, case_name(*entrant), shape);
    }
  }
  for (const Shape shape : {shapes.front(), shapes.back()}) add_point("The floor", kFloor, shape);
  return plot;
}

Figures measure_sizes() {
  Shapes shapes;
  for (const std::size_t bytes :
       std::to_array<std::size_t>({32, 64, 256, 4 * kKiB, 64 * kKiB, kMiB, 64 * kMiB})) {
    shapes.push_back(shape_of(bytes));
  }
  Field field = whole_field(shapes, Traffic::round_trips);
  // With so many entrants, rounds would be too few to tell the placements apart.
  for (Entrant& entrant : field.entrants)
    entrant.trial = std::max<std::size_t>(entrant.trial / 3, 4);
  const Timings timings = time_round_trips(field, {.duration = std::chrono::seconds(5)});

  Figures figures{.time_ns = median(timings.medians(case_name(field.entrants.front()))),
                  .named = {},
                  .remark = field.remark,
                  .plot = sizes_plot(field, shapes, timings)};
  figures.add_by_placement("floor_p50", timings.medians(kFloor), timings);
  for (const Shape shape : shapes) {
    if (shape.touched_bytes == shape.bytes) continue;  // These have rows of their own.
    for (const Entrant* entrant : fastest(field, shape.bytes, timings, Placement::any)) {
      const std::string name = case_name(*entrant);
      figures.add_by_placement(name + "_x_floor", times_floor(timings, name), timings);
    }
  }
  return figures;
}

}  // namespace

void add_peer_round_trips(Rows& rows) {
  using std::chrono::seconds;
  const std::string stem = "round_trip/peers/";
  rows.add_repeated(stem + "32B", [] { return measure_peers(shape_of(32), seconds(8), true); });
  rows.add_repeated(stem + "64B", [] { return measure_peers(shape_of(64), seconds(3), false); });
  rows.add_repeated(stem + "256B", [] { return measure_peers(shape_of(256), seconds(3), false); });
  rows.add(stem + "sizes", measure_sizes);
  rows.add(stem + "filled_4MiB",
           [] { return measure_peers({4 * kMiB, 4 * kMiB}, seconds(3), false); });
}

}  // namespace bench
