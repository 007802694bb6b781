// A leaf is a chain of row groups. A group holds up to 64 rows, a row for each box that reaches
// into the leaf, as strips of bytes that one vector instruction can test.
//
//   header | x low, x high, y low, y high | label, low, high | label, low, high | ... | ids
//            the tree's two attributes      a column for each further term
//
// Rows with more columns come first, so each strip is only as long as the rows that have it.
// An event's byte outside [low, high] rules a row out. One strictly inside satisfies the term. One
// equal to either end leaves the row in doubt.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <latchbus/types.hpp>

#include "filter/predicate.hpp"
#include "filter/scale.hpp"

namespace latchbus::detail {

inline constexpr std::size_t kLineBytes = 64;
inline constexpr std::size_t kGroupRows = 64;
inline constexpr std::size_t kMaxColumns = 6;
inline constexpr std::size_t kAxisStrips = 4;
inline constexpr std::size_t kColumnStrips = 3;
inline constexpr std::size_t kMaxStrips = kAxisStrips + (kColumnStrips * kMaxColumns);

/// Leads to a tree's node, to a group, or with all bits clear to nothing.
class Link {
 public:
  static constexpr std::size_t kMaxLines = std::size_t{1} << 26;

  Link() = default;
  static Link to_node(std::size_t number) noexcept { return Link(kNode | number); }
  /// Says how long the strips are, so that they can be fetched before the header arrives.
  static Link to_group(std::size_t line, std::size_t strip_lines) noexcept {
    return Link(line << 5 | strip_lines);
  }

  [[nodiscard]] bool is_node() const noexcept { return bits_ >= kNode; }
  [[nodiscard]] bool is_group() const noexcept { return static_cast<std::int32_t>(bits_) > 0; }
  [[nodiscard]] std::size_t node() const noexcept { return bits_ - kNode; }
  [[nodiscard]] std::size_t line() const noexcept { return bits_ >> 5; }
  [[nodiscard]] std::size_t strip_lines() const noexcept { return bits_ & 31; }

 private:
  static constexpr std::uint32_t kNode = std::uint32_t{1} << 31;
  explicit Link(std::size_t bits) noexcept : bits_(static_cast<std::uint32_t>(bits)) {}

  std::uint32_t bits_ = 0;
};

/// Spreads the codes of one side of a leaf over the bytes 1 to 254. The other two lie outside it.
struct LeafAxis {
  static LeafAxis over(AttributeNumber attribute, CodeRange side) noexcept {
    const std::uint32_t width = side.high - side.low + 1U;
    return {attribute, side.low, static_cast<std::uint16_t>((254U << 15) / std::max(width, 254U))};
  }

  [[nodiscard]] std::uint8_t byte_of(Code code) const noexcept {
    const std::uint32_t offset = static_cast<Code>(code - low);
    return static_cast<std::uint8_t>(1 + std::min(offset * slope >> 15, 253U));
  }

  AttributeNumber attribute;
  Code low;
  std::uint16_t slope;
};

struct Row {
  FilterId id = 0;
  std::uint8_t columns = 0;
  /// Whether the strips have all of the filter's terms, and no other row of it can be reached too.
  bool is_whole = false;
  std::array<std::uint8_t, kMaxStrips> bytes{};

  [[nodiscard]] std::size_t size() const noexcept {
    return kAxisStrips + (kColumnStrips * columns) + sizeof id;
  }
};

/// The header. The strips and the ids follow it in memory.
struct RowGroup {
  std::uint64_t whole_rows = 0;
  Link next;
  std::array<LeafAxis, 2> axes{};
  /// How many rows there are, and then how many have each column.
  std::array<std::uint8_t, 1 + kMaxColumns> heights{};
  std::uint8_t capacity_lines = 0;

  [[nodiscard]] std::size_t rows() const noexcept { return heights[0]; }
  [[nodiscard]] const std::uint8_t* strips() const noexcept {
    return reinterpret_cast<const std::uint8_t*>(this + 1);
  }
  [[nodiscard]] std::size_t strips_size() const noexcept {
    std::size_t cells = 0;
    for (const std::uint8_t height : std::span(heights).subspan(1)) cells += height;
    return (kAxisStrips * rows()) + (kColumnStrips * cells);
  }
  /// They are not aligned.
  [[nodiscard]] const std::uint8_t* ids() const noexcept { return strips() + strips_size(); }
  [[nodiscard]] std::size_t size() const noexcept {
    return sizeof(RowGroup) + strips_size() + (rows() * sizeof(FilterId));
  }
};
static_assert(sizeof(RowGroup) == 32);

/// A group that is being put together, with room for any rows.
struct RowGroupDraft {
  /// The rows are in order of falling `columns`.
  static RowGroupDraft of(const RowGroup& empty, std::span<const Row> rows) noexcept;
  static RowGroupDraft with(const RowGroup& group, const Row& row) noexcept;
  static RowGroupDraft without(const RowGroup& group, std::size_t position) noexcept;

  RowGroup header;
  std::array<std::uint8_t, kGroupRows*(kMaxStrips + sizeof(FilterId))> body;
};

/// The position of a row with that id, or else `group.rows()`.
std::size_t find_row(const RowGroup& group, FilterId id) noexcept;

}  // namespace latchbus::detail
