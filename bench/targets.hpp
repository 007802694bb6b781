// The figures that the project aims for.
#pragma once

#include <ostream>

#include "support/rows.hpp"

namespace bench {

/// Prints each target whose row was selected: the figure reached, and whether that meets it.
void print_targets(const Rows& rows, std::ostream& out);

}  // namespace bench
