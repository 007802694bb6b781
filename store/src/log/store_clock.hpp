// The store's clock, by which records age. Within a boot it follows the bus's clock. Between
// boots only the wall clock can say how long has passed, so the file `clock` notes how the two
// stand, whenever the wall clock is set.
//
// The file is a hint. Without it the newest record serves, so failing to write it is no error.
#pragma once

#include <cstdint>

#include "log/disk.hpp"
#include "log/log_recovery.hpp"

namespace latchbus::detail {

inline constexpr const char* kClockFile = "clock";

/// The time for a store that is being opened: on from its newest record by what the wall clock says
/// has passed, and never back.
std::uint64_t resume_clock(const Disk& disk, const Moment& newest, std::int64_t wall_ns);

/// For a store in use: notes it if the wall clock has been set.
void follow_wall_clock(const Disk& disk, const Moment& now);

}  // namespace latchbus::detail
