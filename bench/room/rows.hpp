// A bus at the end of its room, at one size and at ten times that.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_room_rows(Rows& rows);

}  // namespace bench
