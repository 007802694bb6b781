// Making a damaged store whole again, with all that can still be read.
//
// Offsets do not move: a record that is lost becomes a gap, which readers are told of. A file that
// is replaced is kept beside its successor, with ".damaged" after its name.
#pragma once

#include <latchbus/stream_options.hpp>

#include "log/disk.hpp"

namespace latchbus::detail {

inline constexpr const char* kSetAsideSuffix = ".damaged";

/// The caller has the store to itself. Safe to interrupt, and to repeat.
SalvageReport salvage_store(const Disk& disk);

}  // namespace latchbus::detail
