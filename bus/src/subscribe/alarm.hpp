// A descriptor that is readable when one of some others is, or when a time has come.
#pragma once

#include <cstdint>

#include <latchbus/types.hpp>

#include "base/file.hpp"

namespace latchbus::detail {

class Alarm {
 public:
  explicit Alarm(int other, std::uint32_t events);

  /// It is an epoll instance, in which the timer and `other` have 0 for their data.
  [[nodiscard]] int descriptor() const noexcept { return epoll_.descriptor(); }
  /// Returns 0 or an `errno`.
  [[nodiscard]] int watch(int other, std::uint32_t events, std::uint64_t data = 0) const noexcept;
  /// In place of any earlier time, whether or not that has come.
  void set(Clock::time_point time) noexcept;

 private:
  File timer_;
  File epoll_;
  Clock::time_point time_ = Clock::time_point::max();
};

}  // namespace latchbus::detail
