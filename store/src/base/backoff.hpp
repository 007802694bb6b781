// Waiting for something that has no wake-up: a lock, or room in a queue.
#pragma once

#include <algorithm>
#include <chrono>

#include <latchbus/types.hpp>

namespace latchbus::detail {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

inline Clock::time_point deadline_after(Duration timeout) noexcept {
  const Clock::time_point now = Clock::now();
  if (timeout >= Clock::time_point::max() - now) return Clock::time_point::max();
  return now + std::max(timeout, Duration::zero());
}

/// Spins, then sleeps for ever longer. It sleeps rather than yields so that a real-time thread lets
/// a holder of lower priority on its own core run.
class Backoff {
 public:
  static constexpr Duration kLongestNap = std::chrono::milliseconds(1);

  explicit Backoff(Duration timeout) noexcept : timeout_(timeout) {}

  /// Whether the wait has outlasted a healthy holder, so that it is worth a system call to ask
  /// whether the holder lives.
  [[nodiscard]] bool sleeping() const noexcept { return spins_ == kSpins; }

  /// False once the time is up, or the supervisor of waits says to stop.
  bool wait() {
    if (sleeping()) return sleep();
    relax_cpu();
    if (++spins_ == kSpins) start_clock();
    return true;
  }

 private:
  static constexpr int kSpins = 256;

  void start_clock() noexcept;
  bool sleep();

  Duration timeout_;
  Duration nap_ = std::chrono::microseconds(10);
  Clock::time_point deadline_;
  Clock::time_point next_question_;
  int spins_ = 0;
};

}  // namespace latchbus::detail
