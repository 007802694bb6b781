// The monotonic clock, for less than `clock_gettime` costs.
#pragma once

#include <cstdint>

#include <latchbus/types.hpp>

namespace latchbus::detail {

/// A bus's times start this long before the machine did, since a stored value may be older.
inline constexpr std::uint64_t kNsBeforeBoot = std::uint64_t{1} << 62;

inline std::uint64_t now_ns() noexcept {
  return static_cast<std::uint64_t>(Clock::now().time_since_epoch().count()) + kNsBeforeBoot;
}

constexpr Clock::time_point to_time_point(std::uint64_t time_ns) noexcept {
  return Clock::time_point(Duration(static_cast<std::int64_t>(time_ns - kNsBeforeBoot)));
}

/// Whether the kernel keeps time by the cycle counter, which shows that all cores agree on it.
bool cycle_counter_is_trusted();

/// One thread's clock. It counts cycles from its last reading of the real clock, and takes a new
/// reading before the two can drift apart by more than some tens of nanoseconds.
class FastClock {
 public:
  void start(bool use_cycles) noexcept;

  std::uint64_t now() noexcept {
    const std::uint64_t elapsed = cycles() - anchor_cycles_;
    if (elapsed >= window_cycles_) [[unlikely]]
      return take_reading();
    return anchor_ns_ + (elapsed * ns_per_cycle_ >> kFractionBits);
  }

 private:
  static constexpr int kFractionBits = 32;

  [[nodiscard]] std::uint64_t cycles() const noexcept {
#if defined(__x86_64__)
    if (use_cycles_) [[likely]]
      return __builtin_ia32_rdtsc();
#endif
    return 0;
  }
  std::uint64_t take_reading() noexcept;

  std::uint64_t anchor_cycles_ = 0;
  std::uint64_t anchor_ns_ = 0;
  std::uint64_t window_cycles_ = 0;  // 0 while the rate or the anchor is in doubt.
  std::uint64_t ns_per_cycle_ = 0;
  std::uint64_t baseline_cycles_ = 0;  // Where the present measurement of the rate began.
  std::uint64_t baseline_ns_ = 0;
  bool use_cycles_ = false;
};

}  // namespace latchbus::detail
