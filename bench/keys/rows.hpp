// The rows that measure a bus of a million keys or more, from one process.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_watch_set_row(Rows& rows);
void add_changed_row(Rows& rows);
void add_get_row(Rows& rows);
void add_memory_rows(Rows& rows);

}  // namespace bench
