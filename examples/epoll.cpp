// A subscriber in an event loop: `fd()` sits in epoll beside any other descriptor, here a timer.
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <iostream>
#include <string>
#include <system_error>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

int start_timer() {
  const int timer = checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  const timespec period{.tv_sec = 0, .tv_nsec = 10'000'000};
  const itimerspec schedule{.it_interval = period, .it_value = period};
  checked(timerfd_settime(timer, 0, &schedule, nullptr));
  return timer;
}

}  // namespace

int main() {
  Bus bus = Bus::open("epoll-" + std::to_string(getpid()));
  Subscriber subscriber = bus.subscribe("countdown");
  const int timer = start_timer();

  const int epoll = checked(epoll_create1(EPOLL_CLOEXEC));
  for (const int fd : {subscriber.fd(), timer}) {
    epoll_event interest{.events = EPOLLIN, .data = {.fd = fd}};
    checked(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &interest));
  }

  int count = 3;
  for (bool done = false; !done;) {
    epoll_event event{};
    if (epoll_wait(epoll, &event, 1, -1) != 1) continue;  // A signal came.

    if (event.data.fd == timer) {
      std::uint64_t expirations = 0;
      if (read(timer, &expirations, sizeof expirations) > 0 && count >= 0) {
        bus.put("countdown", std::to_string(count--));  // Any process could do this.
      }
    } else {
      // Take all there is, and never read the descriptor: finding nothing is what re-arms it.
      while (const std::optional<Update> update = subscriber.try_next()) {
        std::cout << update->key() << ' ' << update->text() << '\n';
        done = update->text() == "0";
      }
    }
  }

  close(epoll);
  close(timer);
  Bus::remove(bus.name());
}
