// Sums up recorded round trips.
#pragma once

#include <string>
#include <vector>

#include "bench_timing/recording.hpp"
#include "support/rows.hpp"
#include "transports/transports.hpp"

namespace bench {

/// Each round's p50, over the floor's.
Samples times_floor(const Recording& recording, const std::string& name);

/// Adds a case's p50, p99 and p99.9, over all rounds.
void add_percentiles(Figures& figures, const std::string& prefix, const Recording& recording,
                     const std::string& name);

/// The one that a plot shows: near if it was seen, or else the commonest.
Placement plotted_placement(const Recording& recording);
/// Names it, and its floor.
std::string placement_text(const Recording& recording, Placement placement);

/// For each label, in the order given, its entrant of that size whose `cost` is least.
std::vector<const Entrant*> best_entrants(const std::vector<Entrant>& entrants, std::size_t bytes,
                                          const std::function<double(const Entrant&)>& cost);

}  // namespace bench
