#include "stream/alarm.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <cerrno>

#include "base/futex.hpp"
#include "base/messages.hpp"

namespace latchbus::detail {

Alarm::Alarm(int other) : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  const auto watch = [this](int descriptor) {
    epoll_event readable{EPOLLIN, {}};
    return epoll_ctl(either_.descriptor(), EPOLL_CTL_ADD, descriptor, &readable) == 0;
  };
  if (timer_) either_ = File(epoll_create1(EPOLL_CLOEXEC));
  if (!either_ || !watch(other) || !watch(timer_.descriptor())) {
    fail_system(errno, "make a descriptor for a durable");
  }
}

void Alarm::set(Clock::time_point time) noexcept {
  if (time == time_) return;
  time_ = time;
  const itimerspec once{{}, time == Clock::time_point::max() ? timespec{} : to_timespec(time)};
  timerfd_settime(timer_.descriptor(), TFD_TIMER_ABSTIME, &once, nullptr);
}

}  // namespace latchbus::detail
