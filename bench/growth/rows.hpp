// The rows that measure one thing at one size, and at ten times that.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>

#include "support/rows.hpp"

namespace bench {

/// Named figures for one size.
using AtSize = std::function<std::map<std::string, double>(std::size_t size)>;

/// Gives each figure at both sizes, as `NAME_1x` and `NAME_10x`. The row's time is `main` at the
/// larger, which is in `unit_ns`.
Figures at_both_sizes(std::size_t size, const AtSize& measure, const std::string& main,
                      double unit_ns);

void add_growth_rows(Rows& rows);
void add_idle_crowd_row(Rows& rows);

}  // namespace bench
