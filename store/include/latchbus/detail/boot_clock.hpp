// The clock by which values age. Nothing here is promised.
#pragma once

#include <algorithm>
#include <ctime>

#include <latchbus/types.hpp>

namespace latchbus::detail {

/// Unlike `Clock`, it goes on while the machine is suspended.
inline Duration time_since_boot() noexcept {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
}

/// `suspended` is how far `Clock` was behind when `time` was worked out.
inline Duration age_of(Clock::time_point time, Duration suspended) noexcept {
  return std::max(Duration::zero(), time_since_boot() - suspended - time.time_since_epoch());
}

}  // namespace latchbus::detail
