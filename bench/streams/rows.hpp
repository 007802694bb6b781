// The rows that measure streams on a disk, with messages of 64 bytes.
#pragma once

#include "support/rows.hpp"

namespace bench {

Figures measure_loop_beside_camera();
void add_stream_rows(Rows& rows);

}  // namespace bench
