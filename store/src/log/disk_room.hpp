// Keeping room on the disk for compaction, which writes a copy of the stored keys before it frees
// anything. Were the logs to take that room, nothing could ever give it back.
#pragma once

#include <cstdint>

#include "log/disk.hpp"
#include "log/store_control.hpp"

namespace latchbus::detail {

/// Who asks for room. Each may use what is kept from those before it.
enum class RoomFor : std::uint8_t {
  value,
  erase,  ///< Or any record with no value. Erasing is the cure when live keys fill the disk.
  compaction,
};

/// How many bytes a log may grow by: `wanted` if that is spare, but `needed` at least. Empty if it
/// cannot have that many, and then a compaction is requested if it would help.
std::optional<std::size_t> grant_room(StoreControl& control, const Disk& disk, LogNumber log,
                                      RoomFor purpose, std::size_t needed, std::size_t wanted);

/// A compaction that ran out of disk would only have taken what publishers had left.
bool has_room_to_copy(const Disk& disk, std::uint64_t live_bytes);

}  // namespace latchbus::detail
