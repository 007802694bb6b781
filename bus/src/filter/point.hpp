// One order for every value that an attribute can have, so that every test is a set of ranges:
//
//   absent < other < false < true < NaN < -inf ... +inf < strings, byte by byte
//
// A point is a 64-bit key, and a tail of bytes that orders points with equal keys. Only strings of
// over six bytes, and integers that no double can hold, have a tail.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace latchbus::detail {

inline constexpr std::uint64_t kAbsentKey = 0;
/// Present, but not comparable: an object, an array, or a field that was not described.
inline constexpr std::uint64_t kOtherKey = std::uint64_t{1} << 48;
inline constexpr std::uint64_t kFalseKey = 2 * kOtherKey;
inline constexpr std::uint64_t kTrueKey = 3 * kOtherKey;
inline constexpr std::uint64_t kNanKey = 4 * kOtherKey;
/// A double's key is this, plus or minus the bits of its magnitude.
inline constexpr std::uint64_t kZeroKey = std::uint64_t{1} << 63;
inline constexpr std::uint64_t kInfinityBits = std::uint64_t{0x7FF} << 52;
inline constexpr std::uint64_t kLeastNumberKey = kZeroKey - kInfinityBits;
inline constexpr std::uint64_t kGreatestNumberKey = kZeroKey + kInfinityBits;
/// A string's key is this, plus its first six bytes, and then three bits of its length.
inline constexpr std::uint64_t kEmptyTextKey = std::uint64_t{0xFFF8} << 48;
inline constexpr std::size_t kTextBytesInKey = 6;
/// Every integer of a smaller magnitude is also a double.
inline constexpr std::int64_t kLeastWideInteger = std::int64_t{1} << 53;

/// The kinds of value that a filter can compare an attribute with, as bits.
using Kinds = std::uint8_t;
inline constexpr Kinds kBooleans = 1;
inline constexpr Kinds kNumbers = 2;
inline constexpr Kinds kStrings = 4;

struct PointView {
  std::uint64_t key = kAbsentKey;
  std::string_view tail{};

  friend auto operator<=>(const PointView&, const PointView&) = default;
};

struct Point {
  Point() = default;
  explicit Point(std::uint64_t bare_key) : key(bare_key) {}
  explicit Point(PointView view) : key(view.key), tail(view.tail) {}

  [[nodiscard]] PointView view() const noexcept { return {key, tail}; }
  friend auto operator<=>(const Point&, const Point&) = default;

  std::uint64_t key = kAbsentKey;
  std::string tail;
};

inline PointView point_of_boolean(bool value) noexcept { return {value ? kTrueKey : kFalseKey}; }

inline PointView point_of_double(double value) noexcept {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t magnitude = bits & ~kZeroKey;
  if (magnitude > kInfinityBits) return {kNanKey};
  return {bits == magnitude ? kZeroKey + magnitude : kZeroKey - magnitude};
}

/// The double at or below the integer, with the difference as its tail.
PointView point_of_wide_integer(bool negative, std::uint64_t magnitude) noexcept;

inline PointView point_of_unsigned(std::uint64_t value) noexcept {
  if (value >= std::uint64_t{kLeastWideInteger}) return point_of_wide_integer(false, value);
  return point_of_double(static_cast<double>(value));
}

inline PointView point_of_signed(std::int64_t value) noexcept {
  const auto bits = static_cast<std::uint64_t>(value);
  if (value >= kLeastWideInteger) return point_of_wide_integer(false, bits);
  if (value <= -kLeastWideInteger) return point_of_wide_integer(true, 0 - bits);
  return point_of_double(static_cast<double>(value));
}

/// Its tail points into `text`.
inline PointView point_of_text(std::string_view text) noexcept {
  const std::size_t in_key = std::min(text.size(), kTextBytesInKey);
  std::uint64_t head = 0;
  for (const char byte : text.substr(0, in_key)) head = head << 8 | static_cast<std::uint8_t>(byte);
  head <<= 8 * (kTextBytesInKey - in_key);
  return {kEmptyTextKey + (head << 3) + std::min(text.size(), kTextBytesInKey + 1),
          text.substr(in_key)};
}

inline bool is_finite_number(std::uint64_t key) noexcept {
  return key > kLeastNumberKey && key < kGreatestNumberKey;
}

/// The double that has this key, which must be a number's.
inline double number_at(std::uint64_t key) noexcept {
  return std::bit_cast<double>(key >= kZeroKey ? key - kZeroKey : (kZeroKey - key) | kZeroKey);
}

/// A point above `value`, with no value between the two.
Point just_above(PointView value);

}  // namespace latchbus::detail
