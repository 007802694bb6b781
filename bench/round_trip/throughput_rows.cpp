// One publisher to one subscriber, 32 bytes at a time. Back-pressure sees that none is missed.
#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "push/bus_links.hpp"
#include "round_trip/figures.hpp"
#include "round_trip/rows.hpp"
#include "support/one_way.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

constexpr std::size_t kOneWayBytes = 32;

/// latchbus in other ways than the default one, which is `usual`.
std::vector<Entrant> variants_of(const Entrant& usual) {
  const auto scratch = std::make_shared<Scratch>();
  const auto variant = [&](const char* label, const char* name, bool exclusive, bool batched) {
    const auto connect = [=](Role role) -> std::unique_ptr<Link> {
      const Endpoint end{role, scratch->open_bus(name)};
      const latchbus::PublisherOptions options{.exclusive = exclusive, .backpressure = true};
      if (batched) return push_link<kOneWayBytes, Calls::batch_and_poll>(end, options);
      return push_link<kOneWayBytes, Calls::publish_and_poll>(end, options);
    };
    return Entrant{label, name, usual.shape, usual.trial, connect};
  };
  return {variant("latchbus, exclusive", "exclusive", true, false),
          variant("latchbus, batches", "batched", false, true),
          variant("latchbus, exclusive batches", "exclusive_batched", true, true)};
}

Plot throughput_plot(const Field& field, const Timings& timings) {
  const Placement placement = plotted_placement(timings);
  Plot plot = start_plot("throughput", timings);
  plot.numbers.insert({{"bytes", kOneWayBytes}, {"batch", kBatchMessages}});
  const auto cost_ns = [&](const Entrant& entrant) {
    return timings.median_in(placement, timings.by_round(entrant.name, message_ns));
  };
  for (const Entrant* entrant : best_entrants(field.entrants, kOneWayBytes, cost_ns)) {
    plot.series.push_back({entrant->label, {{0, 1e3 / cost_ns(*entrant)}}});
  }
  return plot;
}

Figures measure_throughput() {
  Field field = whole_field({shape_of(kOneWayBytes)}, Traffic::one_way);
  const std::vector<Entrant> variants = variants_of(field.entrants.front());
  field.entrants.insert(field.entrants.begin() + 1, variants.begin(), variants.end());
  std::vector<Case> cases;
  cases.reserve(field.entrants.size());
  for (const Entrant& entrant : field.entrants) {
    cases.push_back(one_way(entrant.name, entrant.connect, entrant.trial));
  }
  const Timings timings =
      run_rounds(cases, {.duration = std::chrono::seconds(8), .warm_up_rounds = 2});

  Figures figures{.time_ns = median(timings.by_round(cases.front().name, message_ns)),
                  .named = {},
                  .remark = field.remark};
  figures.add_by_placement("floor_p50", timings.medians(kFloor), timings);
  for (const Case& each : cases) {
    const Samples rates = timings.by_round(each.name, messages_a_second);
    figures.add_by_placement(each.name + "_a_second", rates, timings);
    if (each.name == "iceoryx" || !timings.trials_by_case.contains("iceoryx")) continue;
    figures.add_by_placement(each.name + "_x_iceoryx",
                             ratios(rates, timings.by_round("iceoryx", messages_a_second)),
                             timings);
  }
  figures.plot = throughput_plot(field, timings);
  return figures;
}

}  // namespace

void add_throughput_rows(Rows& rows) { rows.add("throughput/peers", measure_throughput); }

}  // namespace bench
