#include "round_trip/figures.hpp"

#include <algorithm>

namespace bench {

Samples times_floor(const Timings& timings, const std::string& name) {
  return ratios(timings.medians(name), timings.medians(kFloor));
}

void add_percentiles(Figures& figures, const std::string& prefix, const Timings& timings,
                     const std::string& name) {
  figures.add_by_placement(prefix + "p50", timings.medians(name), timings);
  const Samples trips_ns = timings.pooled(name);
  figures.named[prefix + "p99"] = percentile(trips_ns, 99);
  figures.named[prefix + "p99.9"] = percentile(trips_ns, 99.9);
}

Placement plotted_placement(const Timings& timings) {
  const std::vector<Placement> seen = timings.placements_seen();
  if (seen.empty()) return Placement::any;
  if (std::ranges::count(seen, Placement::near) != 0) return Placement::near;
  return std::ranges::max(seen, {}, [&](Placement placement) {
    return std::ranges::count(timings.placements, placement);
  });
}

Plot start_plot(const std::string& name, const Timings& timings) {
  const Placement placement = plotted_placement(timings);
  return {.name = name,
          .placement = name_of(placement),
          .numbers = {{"floor_ns", timings.median_in(placement, timings.medians(kFloor))}}};
}

std::vector<const Entrant*> best_entrants(const std::vector<Entrant>& entrants, std::size_t bytes,
                                          const std::function<double(const Entrant&)>& cost) {
  std::vector<const Entrant*> best;
  for (const Entrant& entrant : entrants) {
    if (entrant.shape.bytes != bytes) continue;
    const auto rival = std::ranges::find(best, entrant.label, &Entrant::label);
    if (rival == best.end()) {
      best.push_back(&entrant);
    } else if (cost(entrant) < cost(**rival)) {
      *rival = &entrant;
    }
  }
  return best;
}

}  // namespace bench
