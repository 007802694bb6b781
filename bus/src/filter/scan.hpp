// Tests all of a group's rows against an event, with the widest instructions that there are.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "filter/model.hpp"
#include "filter/row_group.hpp"
#include "filter/row_group_pool.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

struct CodedEvent {
  alignas(64) std::array<std::uint8_t, kMaxLabels> buckets{};  ///< By label.
  const Code* codes = nullptr;                                 ///< By attribute number.
  std::size_t labels = 0;                                      ///< How many are in use.
};

/// One round of scanning. Both spans come with room for a result from every link, and are cut down.
struct ScanRound {
  std::span<Link> links;  ///< The groups to scan, and afterwards the groups that follow them.
  std::span<GroupHits> hits;
  std::size_t lines = 0;  ///< Counts those that were read.
};

struct Scanner {
  /// The best that this processor has, or the one that `$LATCHBUS_SIMD` names if that is less.
  static Scanner choose() noexcept;

  std::string_view name;
  void (*scan)(const RowGroupPool& groups, const CodedEvent& event, ScanRound& round) noexcept;
  /// Writes where in the pool the ids of some of the rows are, and gives the end. It needs room
  /// for all the rows that the groups could have.
  std::uint32_t* (*locate)(std::span<const GroupHits> hits, std::uint64_t GroupHits::* rows,
                           std::uint32_t* offsets) noexcept;
};

/// Appends if `keep` is set, without a branch. There must be room either way.
template <class T>
void append_if(bool keep, T*& end, const T& value) noexcept {
  *end = value;
  auto step = static_cast<std::size_t>(keep);
  // Stops the compiler from turning this back into a branch, which would often be mispredicted.
  asm("" : "+r"(step));
  end += step;
}

}  // namespace latchbus::detail
