// The rows that measure a `FilterIndex` of half a million filters or more.
#pragma once

#include "support/rows.hpp"

namespace bench {

/// Each workload, beside the baselines, and then ten times the filters.
void add_filter_workload_rows(Rows& rows);
/// Drifting events and changing filters.
void add_filter_change_rows(Rows& rows);

}  // namespace bench
