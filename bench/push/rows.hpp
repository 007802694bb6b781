// The rows that set pushed messages beside a bare ring.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_push_rows(Rows& rows);

}  // namespace bench
