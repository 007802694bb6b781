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

Recording record_round_trips(const Field& field, const Plan& plan) {
  std::vector<Case> cases;
  cases.reserve(field.entrants.size());
  for (const Entrant& entrant : field.entrants) {
    cases.push_back(round_trips(case_name(entrant), entrant.connect, entrant.block));
  }
  return run_rounds(cases, plan);
}

std::vector<const Entrant*> fastest(const Field& field, std::size_t bytes,
                                    const Recording& recording, Placement placement) {
  return best_entrants(field.entrants, bytes, [&](const Entrant& entrant) {
    return recording.median_in(placement, recording.medians(case_name(entrant)));
  });
}

/// The x of a point is 100 for the time that one trip in 100 exceeds. A line ends where fewer than
/// ten trips lie beyond it.
Series percentile_series(const std::string& label, const Samples& trips_ns) {
  Series series{.label = label};
  for (const double one_in : {2, 4, 10, 30, 100, 300, 1000, 3000, 10'000}) {
    if (static_cast<double>(trips_ns.size()) < 10 * one_in) break;
    series.points.push_back({one_in, percentile(trips_ns, 100 - (100 / one_in))});
  }
  return series;
}

std::string percentile_text(double one_in) {
  return one_in < 10'000 ? number_text(100 - (100 / one_in)) : "99.99";
}

Chart latency_chart(const Field& field, std::size_t bytes, const Recording& recording) {
  const Placement placement = plotted_placement(recording);
  Chart chart{
      .file_name = "latency.svg",
      .title = "Round trip of " + std::to_string(bytes) + " bytes, by percentile",
      .subtitle = placement_text(recording, placement) + " Each peer waits in its fastest way.",
      .across = {.label = "Percentile",
                 .scale = Scale::logarithmic,
                 .text = percentile_text,
                 .ticks = {2, 10, 100, 1000, 10'000}},
      .up = {.scale = Scale::logarithmic, .text = duration_text},
      .series = {}};
  for (const Entrant* entrant : fastest(field, bytes, recording, placement)) {
    chart.series.push_back(
        percentile_series(entrant->label, recording.pooled(case_name(*entrant), placement)));
  }
  chart.series.push_back(percentile_series("The floor", recording.pooled(kFloor, placement)));
  return chart;
}

Figures measure_peers(Shape shape, std::chrono::seconds duration, bool plotted) {
  const Field field = whole_field({shape}, Traffic::round_trips);
  const Recording recording = record_round_trips(field, {.duration = duration});
  const Samples own_ns = recording.medians(case_name(field.entrants.front()));

  Figures figures{.time_ns = median(own_ns), .named = {}, .remark = field.remark};
  add_percentiles(figures, "floor_", recording, kFloor);
  for (const Entrant& entrant : field.entrants) {
    const std::string name = case_name(entrant);
    add_percentiles(figures, entrant.name + "_", recording, name);
    figures.add_by_placement(entrant.name + "_x_floor", times_floor(recording, name), recording);
    if (&entrant == &field.entrants.front()) continue;
    figures.named[entrant.name + "_x_latchbus"] = median_ratio(recording.medians(name), own_ns);
  }
  if (plotted) figures.chart = latency_chart(field, shape.bytes, recording);
  return figures;
}

Chart sizes_chart(const Field& field, const Shapes& shapes, const Recording& recording) {
  const Placement placement = plotted_placement(recording);
  Chart chart{
      .file_name = "sizes.svg",
      .title = "Median round trip, by the message's size",
      .subtitle =
          placement_text(recording, placement) + " Above 256 bytes, only the first 8 are touched.",
      .across = {.label = "Size",
                 .scale = Scale::logarithmic,
                 .text =
                     [](double bytes) { return size_name(static_cast<std::size_t>(bytes), " "); },
                 .ticks = {32, 256, 4 * kKiB, 64 * kKiB, kMiB, 8 * kMiB, 64 * kMiB}},
      .up = {.scale = Scale::logarithmic, .text = duration_text},
      .series = {}};
  const auto add_point = [&](const std::string& label, const std::string& name, Shape shape) {
    auto series = std::ranges::find(chart.series, label, &Series::label);
    if (series == chart.series.end()) series = chart.series.insert(series, {.label = label});
    series->points.push_back({static_cast<double>(shape.bytes),
                              recording.median_in(placement, recording.medians(name))});
  };
  for (const Shape shape : shapes) {
    for (const Entrant* entrant : fastest(field, shape.bytes, recording, placement)) {
      add_point(entrant->label, case_name(*entrant), shape);
    }
  }
  for (const Shape shape : {shapes.front(), shapes.back()}) add_point("The floor", kFloor, shape);
  return chart;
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
    entrant.block = std::max<std::size_t>(entrant.block / 3, 4);
  const Recording recording = record_round_trips(field, {.duration = std::chrono::seconds(5)});

  Figures figures{.time_ns = median(recording.medians(case_name(field.entrants.front()))),
                  .named = {},
                  .remark = field.remark,
                  .chart = sizes_chart(field, shapes, recording)};
  figures.add_by_placement("floor_p50", recording.medians(kFloor), recording);
  for (const Shape shape : shapes) {
    if (shape.touched_bytes == shape.bytes) continue;  // These have rows of their own.
    for (const Entrant* entrant : fastest(field, shape.bytes, recording, Placement::any)) {
      const std::string name = case_name(*entrant);
      figures.add_by_placement(name + "_x_floor", times_floor(recording, name), recording);
    }
  }
  return figures;
}

}  // namespace

void add_peer_round_trips(Rows& rows) {
  using std::chrono::seconds;
  const std::string stem = "round_trip/peers/";
  rows.add(stem + "32B", [] { return measure_peers(shape_of(32), seconds(8), true); });
  rows.add(stem + "64B", [] { return measure_peers(shape_of(64), seconds(3), false); });
  rows.add(stem + "256B", [] { return measure_peers(shape_of(256), seconds(3), false); });
  rows.add(stem + "sizes", measure_sizes);
  rows.add(stem + "filled_4MiB",
           [] { return measure_peers({4 * kMiB, 4 * kMiB}, seconds(3), false); });
}

}  // namespace bench
