// `latchbus record` and `latchbus play`, run as a user would, with their files on a disk.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_recording_rows(Rows& rows);

}  // namespace bench
