// The rows that pass messages between two processes.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_latchbus_round_trips(Rows& rows);
void add_iceoryx_round_trips(Rows& rows);
void add_socket_round_trips(Rows& rows);

}  // namespace bench
