#include "filter/point.hpp"

#include <array>
#include <cmath>

namespace latchbus::detail {
namespace {

constexpr int kDoubleDigits = 53;
constexpr std::size_t kDifferences = std::size_t{1} << (64 - kDoubleDigits);

/// Each difference in two bytes, the high one first, for tails to point at.
constexpr auto kDifferenceBytes = [] {
  std::array<char, 2 * kDifferences> bytes{};
  for (std::size_t difference = 0; difference < kDifferences; ++difference) {
    bytes[2 * difference] = static_cast<char>(difference >> 8);
    bytes[(2 * difference) + 1] = static_cast<char>(difference);
  }
  return bytes;
}();

bool may_share_its_key(PointView value) {
  if (!value.tail.empty()) return true;
  if (!is_finite_number(value.key)) return false;
  const double magnitude = std::abs(number_at(value.key));
  return magnitude >= 0x1p53 && magnitude < 0x1p64;
}

}  // namespace

PointView point_of_wide_integer(bool negative, std::uint64_t magnitude) noexcept {
  const std::uint64_t lost_bits = ~std::uint64_t{0} >> std::countl_zero(magnitude) >> kDoubleDigits;
  const std::uint64_t rounded = (negative ? magnitude + lost_bits : magnitude) & ~lost_bits;
  const std::uint64_t difference = negative ? rounded - magnitude : magnitude - rounded;
  const auto below = static_cast<double>(rounded);
  PointView point = point_of_double(negative ? -below : below);
  if (difference != 0) point.tail = {&kDifferenceBytes[2 * difference], 2};
  return point;
}

Point just_above(PointView value) {
  Point above(value);
  if (may_share_its_key(value)) {
    above.tail += '\0';
  } else {
    ++above.key;
  }
  return above;
}

}  // namespace latchbus::detail
