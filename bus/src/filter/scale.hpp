// Maps one attribute's values, in order, to 16-bit codes.
//
// The high byte is a bucket, and the low byte a position within it. Buckets are narrow where values
// are popular. A greater value never has a smaller code, and nothing else is needed for right
// answers: a scale that suits the events badly only leaves more filters to be tested exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "filter/point.hpp"

namespace latchbus::detail {

using Code = std::uint16_t;

/// Both ends are included.
struct CodeRange {
  Code low;
  Code high;
};

/// Absence has the code 0, and a bucket to itself. No value is in the last bucket.
inline constexpr CodeRange kPresentCodes = {0x0100, 0xFEFF};
inline constexpr CodeRange kAllCodes = {0, 0xFFFF};

constexpr std::uint8_t bucket_of(Code code) noexcept { return code >> 8; }

class Scale {
 public:
  /// From values of events, and the ends of filters' ranges. Both are sorted.
  Scale(std::span<const PointView> values, std::span<const PointView> edges);

  [[nodiscard]] std::size_t bucket_count() const noexcept { return starts_.size() + 1; }
  [[nodiscard]] Code last_code() const noexcept { return (bucket_count() << 8) - 1; }
  [[nodiscard]] std::size_t bytes() const noexcept;

  [[nodiscard]] Code code_of(const PointView& value) const noexcept {
    return code_in(has_tails_ ? search(starts_, value, false) : count_keys_up_to(value.key), value,
                   false);
  }
  /// No value below `edge` has a greater code than this, and no other value a smaller one.
  [[nodiscard]] Code code_below(const PointView& edge) const noexcept {
    const bool by_key = !has_tails_ && edge.tail.empty();
    return code_in(by_key ? count_keys_up_to(edge.key - 1) : search(starts_, edge, true), edge,
                   true);
  }

 private:
  static std::size_t search(std::span<const Point> points, const PointView& value,
                            bool strictly_below) noexcept;
  void add_marks(std::size_t bucket, std::span<const PointView> edges);
  [[nodiscard]] std::size_t rank_in(std::size_t bucket, const PointView& value,
                                    bool strictly_below) const noexcept;

  /// Has no branch that depends on the key, so that the searches of an event's values overlap.
  [[nodiscard]] std::size_t count_keys_up_to(std::uint64_t key) const noexcept {
    std::size_t count = 0;
    for (std::size_t step = keys_.size() / 2; step != 0; step /= 2) {
      count += keys_[count + step - 1] <= key ? step : 0;
    }
    return std::min(count, starts_.size());
  }

  /// Between two finite numbers, a position is interpolated. Elsewhere it is a rank among marks.
  [[nodiscard]] bool is_interpolated(std::size_t bucket) const noexcept {
    return bucket != 0 && is_finite_number(keys_[bucket - 1]) && is_finite_number(keys_[bucket]) &&
           keys_[bucket - 1] != keys_[bucket];
  }

  [[nodiscard]] Code code_in(std::size_t bucket, const PointView& value,
                             bool strictly_below) const noexcept {
    if (!is_interpolated(bucket)) {
      return static_cast<Code>(bucket << 8 | rank_in(bucket, value, strictly_below));
    }
    const double start = number_at(keys_[bucket - 1]);
    const double share = (number_at(value.key) - start) / (number_at(keys_[bucket]) - start);
    // In this order, the NaN that comes of two overflows counts as the greatest.
    return static_cast<Code>(bucket << 8 |
                             static_cast<std::uint32_t>(std::min(255.0, 256 * share)));
  }

  std::vector<std::uint64_t> keys_;  ///< Of `starts_`, and then padding up to a power of two.
  bool has_tails_ = false;
  std::vector<Point> starts_;  ///< Of each bucket but the first.
  std::vector<Point> marks_;
  std::vector<std::uint32_t> first_marks_;  ///< Of each bucket, and then the end.
};

}  // namespace latchbus::detail
