// A descriptor that is readable when another is, or when a time has come.
#pragma once

#include <latchbus/types.hpp>

#include "base/file.hpp"

namespace latchbus::detail {

class Alarm {
 public:
  explicit Alarm(int other);

  [[nodiscard]] int descriptor() const noexcept { return either_.descriptor(); }
  /// In place of any earlier time, whether or not that has come.
  void set(Clock::time_point time) noexcept;

 private:
  File timer_;
  File either_;
  Clock::time_point time_ = Clock::time_point::max();
};

}  // namespace latchbus::detail
