// The steps in which a bus takes memory and maps it. Only the larger ones follow the kernel's huge
// page, so that a small bus takes the same memory on every machine. Sizes are in bytes, and a huge
// page of 0 means that the kernel has none.
#pragma once

#include <algorithm>
#include <cstddef>

#include "segment/layout.hpp"

namespace latchbus::detail {

inline constexpr std::size_t kLargestPageBytes = std::size_t{64} << 10;
static_assert(kChunkBytes % kLargestPageBytes == 0, "trimming a chunk must free whole pages");

/// What `preallocate_bytes` is rounded up to, and what is trimmed unasked.
inline constexpr std::size_t kGrowthUnitBytes = std::size_t{2} << 20;
/// A step is at most this share of the bus, so that it never takes much more than it uses.
inline constexpr std::size_t kLeastStepsInBus = 8;
inline constexpr std::size_t kLargeBusBytes = kLeastStepsInBus * kGrowthUnitBytes;

/// A huge page, unless clearing one would stall a publish or a maintenance pass for too long.
constexpr std::size_t largest_step(std::size_t huge_page) noexcept {
  constexpr std::size_t kMostBytes = std::size_t{32} << 20;
  return huge_page <= kMostBytes ? std::max(huge_page, kGrowthUnitBytes) : kGrowthUnitBytes;
}

/// A bus of that size grows to a multiple of this.
constexpr std::size_t bus_growth_step(std::size_t bus_bytes, std::size_t huge_page) noexcept {
  if (bus_bytes < kLargeBusBytes) return 4 * kChunkBytes;
  const std::size_t step = largest_step(huge_page);
  return bus_bytes < kLeastStepsInBus * step ? kGrowthUnitBytes : step;
}

/// How far a maintenance pass maps, since it has deaths to notice too. It does not stop inside a
/// step, as only a whole huge page can be mapped as one.
constexpr std::size_t end_of_mapping_turn(std::size_t from, std::size_t huge_page) noexcept {
  constexpr std::size_t kTurnBytes = std::size_t{16} << 20;
  const std::size_t step = largest_step(huge_page);
  return from - from % step + std::max(kTurnBytes, step);
}

}  // namespace latchbus::detail
