// A timer that sends its own process a signal.
//
// A signal from another process mostly finds its target off the processor, at the few places where
// it gave the processor up. A timer interrupts it at any instruction.
#pragma once

#include <cerrno>
#include <csignal>
#include <ctime>
#include <system_error>

#include <latchbus/types.hpp>

namespace latchbus::test {

/// Never put out, since it is meant to be the end of the process.
class Fuse {
 public:
  explicit Fuse(int signal) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = signal;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
      throw std::system_error(errno, std::generic_category(), "timer_create");
    }
  }

  /// Safe in a signal handler.
  void light(Clock::time_point when) const noexcept {
    const std::int64_t time_ns = when.time_since_epoch().count();
    const itimerspec once{{}, {time_ns / 1'000'000'000, time_ns % 1'000'000'000}};
    timer_settime(timer_, TIMER_ABSTIME, &once, nullptr);
  }

 private:
  timer_t timer_{};
};

}  // namespace latchbus::test
