// Sums up timed round trips.
#pragma once

#include <string>
#include <vector>

#include "bench_timing/timings.hpp"
#include "support/rows.hpp"
#include "transports/transports.hpp"

namespace bench {

/// Each round's p50, over the floor's.
Samples times_floor(const Timings& timings, const std::string& name);

/// Adds a case's p50 by placement, and its p99 and p99.9 over all rounds.
void add_percentiles(Figures& figures, const std::string& prefix, const Timings& timings,
                     const std::string& name);

/// The one that a plot shows: near if it was seen, or else the commonest.
Placement plotted_placement(const Timings& timings);
/// A plot with no series yet, which names that placement and its floor.
Plot start_plot(const std::string& name, const Timings& timings);

/// For each label, in the order given, its entrant of that size whose `cost` is least.
std::vector<const Entrant*> best_entrants(const std::vector<Entrant>& entrants, std::size_t bytes,
                                          const std::function<double(const Entrant&)>& cost);

}  // namespace bench
