// Making a segment's file longer, within what its stream and the disk allow. This needs no lock:
// files only grow, and any number of processes may grow one at once.
#pragma once

#include <algorithm>

#include "log/disk_room.hpp"
#include "log/log.hpp"
#include "log/log_segment.hpp"

namespace latchbus::detail {

class Store;

struct Growth {
  std::size_t from;  ///< The file is at least this long.
  std::size_t needed;
  std::size_t wanted;
  RoomFor purpose;
};

/// A file doubles, within limits, so that a quiet stream takes little disk.
constexpr std::size_t growth_step(std::size_t file_bytes) noexcept {
  return std::clamp(file_bytes, std::size_t{60} << 10, std::size_t{4} << 20);
}

/// Makes the file as near to `wanted` as there is room for, and returns its length. It drops what
/// the stream's limit calls for, and throws `Errc::full` if it cannot reach `needed`.
std::size_t grow_segment(Store& store, const Log& log, const LogSegment& segment, Growth growth);

}  // namespace latchbus::detail
