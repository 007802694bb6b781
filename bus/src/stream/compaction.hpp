// Keeping the log of stored keys in proportion to what is live.
//
// A compaction starts a segment, appends every stored key's value, syncs, and gives up all that
// came before. Publishers carry on meanwhile. One that is cut short has only added repeats, and any
// number may run at once.
#pragma once

#include "context/context.hpp"

namespace latchbus::detail {

/// Throws, and gives up nothing, if it cannot finish.
void compact(Context& bus);

/// If most of the log is dead weight, and no other process is at it.
void compact_if_due(Context& bus);

/// For a writer that found the disk full. Returns whether a compaction has made room since.
bool compact_for_room(Context& bus) noexcept;

}  // namespace latchbus::detail
