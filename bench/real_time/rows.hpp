// The rows that measure a 1 kHz control loop on a busy bus.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_real_time_rows(Rows& rows);

}  // namespace bench
