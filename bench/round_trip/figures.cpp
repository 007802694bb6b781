#include "round_trip/figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace bench {

Samples times_floor(const Recording& recording, const std::string& name) {
  return ratios(recording.medians(name), recording.medians(kFloor));
}

void add_percentiles(Figures& figures, const std::string& prefix, const Recording& recording,
                     const std::string& name) {
  const Samples trips_ns = recording.pooled(name);
  figures.named[prefix + "p50"] = median(trips_ns);
  figures.named[prefix + "p99"] = percentile(trips_ns, 99);
  figures.named[prefix + "p99.9"] = percentile(trips_ns, 99.9);
}

Placement plotted_placement(const Recording& recording) {
  const std::vector<Placement> seen = recording.placements_seen();
  if (seen.empty()) return Placement::any;
  if (std::ranges::count(seen, Placement::near) != 0) return Placement::near;
  return std::ranges::max(seen, {}, [&](Placement placement) {
    return std::ranges::count(recording.placements, placement);
  });
}

std::string placement_text(const Recording& recording, Placement placement) {
  constexpr std::array kTexts = {"Two threads of one core", "Cores near", "Cores far apart",
                                 "Cores in any placement"};
  const double floor_ns = recording.median_in(placement, recording.medians(kFloor));
  return std::string(kTexts.at(static_cast<std::size_t>(placement))) + ", with the floor at " +
         duration_text(std::round(floor_ns)) + ".";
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
