// Paces a loop.
#pragma once

#include <thread>

#include <latchbus/types.hpp>

namespace demo {

class Ticker {
 public:
  explicit Ticker(latchbus::Duration period) : period_(period) {}

  /// Sleeps until the next tick. Ticks that were slept through are dropped, not made up in a burst.
  void wait() {
    const latchbus::Clock::time_point now = latchbus::Clock::now();
    while (next_ <= now) next_ += period_;
    std::this_thread::sleep_until(next_);
  }

 private:
  latchbus::Duration period_;
  latchbus::Clock::time_point next_ = latchbus::Clock::now();
};

}  // namespace demo
