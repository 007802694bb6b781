// The rows that pass messages between two processes.
#pragma once

#include "support/rows.hpp"

namespace bench {

/// latchbus alone, polled, beside the floor.
void add_latchbus_round_trips(Rows& rows);
/// Arrays and tensors, beside plain loans.
void add_array_round_trips(Rows& rows);
/// latchbus and its peers in the same rounds.
void add_peer_round_trips(Rows& rows);
/// Request and reply, beside a publish round trip and peers.
void add_call_rows(Rows& rows);
/// Subscribers that sleep: their round trip, and their cost when nothing comes.
void add_sleeping_rows(Rows& rows);
void add_throughput_rows(Rows& rows);

}  // namespace bench
