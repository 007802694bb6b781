// Floats of 16 bits, which C++20 has no type for.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace latchbus::tools {

/// A sign bit, an exponent and a fraction, by the rules of IEEE 754.
class HalfFormat {
 public:
  explicit constexpr HalfFormat(int fraction_bits)
      : fraction_bits_(fraction_bits), top_exponent_((1 << (15 - fraction_bits)) - 1) {}

  /// Exactly.
  [[nodiscard]] float decode(std::uint16_t bits) const {
    const int exponent = (bits >> fraction_bits_) & top_exponent_;
    const int fraction = bits & ((1 << fraction_bits_) - 1);
    float size = fraction != 0 ? std::numeric_limits<float>::quiet_NaN() : HUGE_VALF;
    if (exponent != top_exponent_) {
      size = std::ldexp(static_cast<float>(fraction | (exponent != 0 ? 1 << fraction_bits_ : 0)),
                        std::max(exponent, 1) - bias() - fraction_bits_);
    }
    return (bits & kSign) != 0 ? -size : size;
  }

  /// To the nearest, which may be an infinity.
  [[nodiscard]] std::uint16_t encode(double number) const {
    const int infinity = top_exponent_ << fraction_bits_;
    int bits = std::isnan(number) ? infinity | 1 << (fraction_bits_ - 1) : infinity;
    if (std::isfinite(number)) {
      const int exponent = std::max(std::ilogb(number), 1 - bias());
      // Its leading 1 adds to the exponent, and so does a carry from rounding.
      const double scaled = std::nearbyint(std::ldexp(std::abs(number), fraction_bits_ - exponent));
      bits = std::min(((exponent + bias() - 1) << fraction_bits_) + static_cast<int>(scaled), bits);
    }
    return static_cast<std::uint16_t>(std::signbit(number) ? bits | kSign : bits);
  }

 private:
  static constexpr int kSign = 0x8000;

  [[nodiscard]] int bias() const { return top_exponent_ / 2; }

  int fraction_bits_;
  int top_exponent_;
};

inline constexpr HalfFormat kFloat16(10);
inline constexpr HalfFormat kBFloat16(7);

/// A float field of two bytes is a float16, unless it has this for its unit.
inline constexpr const char* kBFloat16Unit = "bfloat16";

}  // namespace latchbus::tools
