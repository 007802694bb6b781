// A bus's clock, which is `CLOCK_BOOTTIME`, so that values age while the machine is suspended.
//
// Programs get times by `Clock`, which stands still meanwhile. The bus notes how far the two have
// drifted apart, so a value from before a suspension then seems to be from that much earlier.
#pragma once

#include <algorithm>
#include <cstdint>

#include <latchbus/detail/boot_clock.hpp>
#include <latchbus/types.hpp>

#include "base/shared_memory.hpp"

namespace latchbus::detail {

/// A bus's times start this long before the machine did, since a stored value may be older.
inline constexpr std::uint64_t kNsBeforeBoot = std::uint64_t{1} << 62;

inline std::uint64_t now_ns() noexcept {
  return static_cast<std::uint64_t>(time_since_boot().count()) + kNsBeforeBoot;
}

/// How far the wall clock is ahead of another. A thread that is held up between its two readings
/// finds too little by as much, so this takes the greatest of several.
Duration wall_lead_over(const auto& read_other) noexcept {
  Duration lead = Duration::min();
  for (int pair = 0; pair < 3; ++pair) {
    const Duration wall = WallClock::now().time_since_epoch();
    lead = std::max(lead, wall - Duration(read_other()));
  }
  return lead;
}

/// Nanoseconds since 1970 at a time of the bus's clock.
inline std::int64_t wall_ns_at(std::uint64_t time_ns) noexcept {
  return static_cast<std::int64_t>(time_ns) + wall_lead_over(now_ns).count();
}

/// How long the machine has been suspended since it started, as some process last found.
class SuspendedTime {
 public:
  [[nodiscard]] Duration get() const noexcept { return Duration(ns_.load(kRelaxed)); }
  /// Reads both clocks, and writes only if there has been a suspension.
  void update() noexcept;

 private:
  std::atomic<std::int64_t> ns_;
};

constexpr Clock::time_point to_time_point(std::uint64_t time_ns, Duration suspended) noexcept {
  return Clock::time_point(Duration(static_cast<std::int64_t>(time_ns - kNsBeforeBoot))) -
         suspended;
}

/// Whether the kernel keeps time by the cycle counter, which shows that all cores agree on it.
bool cycle_counter_is_trusted();

/// One thread's clock, for less than `clock_gettime` costs. It counts cycles from its last reading
/// of the real clock, and takes a new reading before the two can drift apart by more than some tens
/// of nanoseconds.
class FastClock {
 public:
  void start(bool use_cycles, SuspendedTime& suspended) noexcept;

  std::uint64_t now() noexcept {
    std::uint64_t time_ns = 0;
    return use_cycles_ && extrapolate(time_ns) ? time_ns : take_reading();
  }
  [[nodiscard]] bool uses_cycles() const noexcept { return use_cycles_; }
  /// Only if it `uses_cycles`. False if it is time for a reading of the real clock.
  [[nodiscard]] bool extrapolate(std::uint64_t& time_ns) const noexcept {
    const std::uint64_t elapsed = cycles() - anchor_cycles_;
    if (elapsed >= window_cycles_) [[unlikely]]
      return false;
    time_ns = anchor_ns_ + (elapsed * ns_per_cycle_ >> kFractionBits);
    return true;
  }
  /// Has `extrapolate` fail until the next `now`.
  void require_reading() noexcept { window_cycles_ = 0; }

  [[nodiscard]] static std::uint64_t cycles() noexcept {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }

 private:
  static constexpr int kFractionBits = 32;

  std::uint64_t take_reading() noexcept;

  std::uint64_t anchor_cycles_ = 0;
  std::uint64_t anchor_ns_ = 0;
  std::uint64_t window_cycles_ = 0;  // 0 while the rate or the anchor is in doubt.
  std::uint64_t ns_per_cycle_ = 0;
  std::uint64_t baseline_cycles_ = 0;  // Where the present measurement of the rate began.
  std::uint64_t baseline_ns_ = 0;
  SuspendedTime* suspended_ = nullptr;
  Duration suspended_seen_{};
  bool use_cycles_ = false;
};

}  // namespace latchbus::detail
