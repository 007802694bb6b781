// Says when each place in a recording is due. Times are counted from one fixed point, so that
// errors do not add up.
#pragma once

#include <algorithm>
#include <chrono>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

class Pacer {
 public:
  using Seconds = std::chrono::duration<double>;

  explicit Pacer(double speed) : speed_(speed) {}

  /// Makes that place due now.
  void start_at(Seconds place) {
    started_ = Clock::now();
    start_ = place;
  }

  /// The place that is due now.
  [[nodiscard]] Seconds place() const { return start_ + (Clock::now() - started_) * speed_; }

  /// Zero if it is due. Never more than `most`.
  [[nodiscard]] Duration time_until(Seconds later, Duration most) const {
    const Seconds left = (later - start_) / speed_ - (Clock::now() - started_);
    return std::chrono::ceil<Duration>(std::clamp<Seconds>(left, Seconds::zero(), most));
  }

 private:
  double speed_;
  Clock::time_point started_ = Clock::now();
  Seconds start_{};
};

}  // namespace latchbus::tools::cli
