#include "subscribe/alarm.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>

#include "base/futex.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {

Alarm::Alarm(int other, std::uint32_t events)
    : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (timer_) epoll_ = File(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_ || watch(other, events) != 0 || watch(timer_.descriptor(), EPOLLIN) != 0)
    fail_system(errno, "make a descriptor to wait on");
}

int Alarm::watch(int other, std::uint32_t events, std::uint64_t data) const noexcept {
  epoll_event event{events, {.u64 = data}};
  return epoll_ctl(descriptor(), EPOLL_CTL_ADD, other, &event) == 0 ? 0 : errno;
}

void Alarm::set(Clock::time_point time) noexcept {
  time = std::max(time, Clock::time_point(Duration(1)));  // A time of 0 would stop the timer.
  if (time == time_) return;
  time_ = time;
  const itimerspec once{{}, time == Clock::time_point::max() ? timespec{} : to_timespec(time)};
  timerfd_settime(timer_.descriptor(), TFD_TIMER_ABSTIME, &once, nullptr);
}

}  // namespace latchbus::detail
