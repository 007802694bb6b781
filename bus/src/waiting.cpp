// How a receiver waits: spinning, sleeping on its futex, or through a descriptor.
#include "backoff.hpp"
#include "receiver.hpp"

namespace latchbus::detail {
namespace {

constexpr int kPollsPerClockReading = 128;
/// With no housekeeper to wake it, a sleeper must look for itself whether the bus is still there.
constexpr Duration kLongestUnattendedSleep = std::chrono::milliseconds(100);

}  // namespace

void Receiver::signal_if_ready() const noexcept {
  if (sleeper_.has_fifo() && may_have_any()) sleeper_.signal_fifo();
}

int Receiver::descriptor() {
  subscription_.bus().require_usable();
  if (!sleeper_.has_fifo()) {
    sleeper_.open_fifo();
    subscription_.bus().waker.keep_fifo(subscription_.number());
    signal_if_ready();
  }
  return sleeper_.descriptor();
}

bool Receiver::poll(Update& into) {
  if (take(into)) return true;
  if (!sleeper_.has_fifo()) return false;
  sleeper_.rearm_fifo();
  // Whatever slipped in before the rearming gets no token from its writer.
  if (!may_have_any()) return false;
  sleeper_.signal_fifo();
  return poll(into);
}

void Receiver::interrupt() noexcept {
  if (subscription_.bus().forked()) return;
  interrupted_.store(true);
  sleeper_.rouse();
}

bool Receiver::spin(Update& into, Clock::time_point until) {
  do {
    for (int polls = 0; polls < kPollsPerClockReading; ++polls) {
      if (may_have_any() && take(into)) return true;
    }
  } while (!interrupted_.load(kRelaxed) && Clock::now() < until);
  return false;
}

bool Receiver::sleep(Update& into, Clock::time_point deadline) {
  Attachment& bus = subscription_.bus();
  while (!interrupted_.load() && Clock::now() < deadline) {
    sleeper_.arm();
    if (!may_have_any() && !interrupted_.load()) {
      sleeper_.wait(bus.has_housekeeper()
                        ? deadline
                        : std::min(deadline, deadline_after(kLongestUnattendedSleep)));
    }
    sleeper_.disarm();
    if (take(into)) return true;
  }
  return false;
}

bool Receiver::wait(Update& into, Duration timeout) {
  // Before any update, so that a loop on `next` can be stopped however busy it is.
  if (interrupted_.load(kRelaxed) && interrupted_.exchange(false)) return false;
  if (take(into)) return true;
  const Clock::time_point deadline = deadline_after(timeout);
  const Duration spin_time = std::min(subscription_.options().spin, timeout);
  if (spin_time > Duration::zero() && spin(into, deadline_after(spin_time))) return true;
  if (sleep(into, deadline)) return true;
  return !interrupted_.exchange(false) && poll(into);
}

}  // namespace latchbus::detail
