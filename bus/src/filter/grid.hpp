// The top of a tree, as one node with many children.
//
// Walking down a binary tree takes a cache miss a level, each waiting for the last. So a tree's
// cuts keep to the lines of a grid until they are finer than it, and each square of the grid links
// straight to the leaf that covers it, or to the node where cutting goes on inside it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "filter/planner.hpp"

namespace latchbus::detail {

struct Grid {
  /// Where a point's square is, among the forest's.
  [[nodiscard]] std::size_t square_at(std::size_t x, std::size_t y) const noexcept {
    return first_square + ((x >> shifts[0]) << row_bits) + (y >> shifts[1]);
  }
  [[nodiscard]] std::size_t squares() const noexcept {
    return std::size_t{1} << (column_bits + row_bits);
  }

  /// Visits the squares that lie wholly in `area`. Codes that no value has do not count.
  template <class Visit>
  void for_each_square_in(const Area& area, const Visit& visit) const {
    const auto first = [&](std::size_t axis) {
      const std::size_t low = area[axis].low == kPresentCodes.low ? 0 : area[axis].low;
      return (low + (std::size_t{1} << shifts[axis]) - 1) >> shifts[axis];
    };
    const auto end = [&](std::size_t axis, std::size_t bits) {
      const std::size_t high = area[axis].high == kPresentCodes.high ? 0xFFFF : area[axis].high;
      return std::min((high + 1) >> shifts[axis], std::size_t{1} << bits);
    };
    for (std::size_t x = first(0); x < end(0, column_bits); ++x) {
      for (std::size_t y = first(1); y < end(1, row_bits); ++y) {
        visit(first_square + (x << row_bits) + y);
      }
    }
  }

  std::uint32_t first_square = 0;
  /// A square is two to these powers wide, in codes.
  std::array<std::uint8_t, 2> shifts{16, 16};
  std::uint8_t column_bits = 0;
  std::uint8_t row_bits = 0;
};

}  // namespace latchbus::detail
