// The values that a test accepts, as the points at which they begin and end.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "filter/point.hpp"

namespace latchbus::detail {

class ValueSet {
 public:
  /// From `low` up to but not including `high`.
  static ValueSet range(Point low, Point high);
  static ValueSet from(Point low);
  static ValueSet only(PointView value);
  static ValueSet starting_with(std::string_view prefix);
  /// Every value of these kinds. NaN is a number.
  static ValueSet all_of(Kinds kinds);

  static ValueSet union_of(std::span<const ValueSet> sets) { return held_by(sets, 1); }
  static ValueSet intersection_of(std::span<const ValueSet> sets) {
    return held_by(sets, sets.size());
  }
  /// All that it lacks, absence included.
  [[nodiscard]] ValueSet complement() const;

  [[nodiscard]] bool contains(PointView value) const noexcept;
  [[nodiscard]] bool is_empty() const noexcept { return edges_.empty(); }
  [[nodiscard]] bool is_everything() const noexcept;
  [[nodiscard]] std::size_t range_count() const noexcept { return (edges_.size() + 1) / 2; }

  /// They rise strictly. The set holds the values with an odd number of edges at or below them.
  [[nodiscard]] std::span<const Point> edges() const noexcept { return edges_; }

 private:
  static ValueSet held_by(std::span<const ValueSet> sets, std::size_t at_least);

  std::vector<Point> edges_;
};

}  // namespace latchbus::detail
