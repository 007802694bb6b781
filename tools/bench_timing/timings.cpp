#include "bench_timing/timings.hpp"

#include <algorithm>
#include <array>

namespace latchbus::timing {
namespace {

// Floors seen: about 60 ns on one core, 90 to 160 near, and 360 to 530 far.
constexpr double kNearFromNs = 72;
constexpr double kFarFromNs = 260;
constexpr std::ptrdiff_t kRoundsForAFigure = 20;

bool takes(Placement wanted, Placement found) {
  return wanted == Placement::any || wanted == found;
}

}  // namespace

const char* name_of(Placement placement) {
  constexpr std::array kNames = {"one_core", "near", "far", "any"};
  return kNames.at(static_cast<std::size_t>(placement));
}

Placement placement_of(double floor_ns) {
  if (floor_ns < kNearFromNs) return Placement::one_core;
  return floor_ns < kFarFromNs ? Placement::near : Placement::far;
}

Samples Timings::by_round(const std::string& name,
                          const std::function<double(const Trial&)>& figure) const {
  Samples figures(placements.size());
  std::ranges::transform(trials_by_case.at(name), figures.begin(), figure);
  return figures;
}

Samples Timings::medians(const std::string& name) const {
  return by_round(name, [](const Trial& trial) { return median(trial.ping.samples); });
}

Samples Timings::pooled(const std::string& name, Placement placement) const {
  Samples all;
  for (std::size_t round = 0; round < placements.size(); ++round) {
    if (!takes(placement, placements[round])) continue;
    const Samples& samples = trials_by_case.at(name)[round].ping.samples;
    all.insert(all.end(), samples.begin(), samples.end());
  }
  return all;
}

std::vector<Placement> Timings::placements_seen() const {
  std::vector<Placement> seen;
  for (const Placement placement : {Placement::one_core, Placement::near, Placement::far}) {
    if (std::ranges::count(placements, placement) >= kRoundsForAFigure) seen.push_back(placement);
  }
  return seen;
}

double Timings::median_in(Placement placement, const Samples& by_round) const {
  Samples chosen;
  for (std::size_t round = 0; round < placements.size(); ++round) {
    if (takes(placement, placements[round])) chosen.push_back(by_round[round]);
  }
  return median(chosen);
}

}  // namespace latchbus::timing
