#include "subscribe/waitable.hpp"

#include <sys/epoll.h>

namespace latchbus::detail {

Waitable::~Waitable() {
  if (observer_ != nullptr) observer_->on_destruction();
}

std::weak_ptr<void> Waitable::join_group(std::uint32_t group, Observer& observer) {
  if (!lifetime_) lifetime_ = std::make_shared<char>();
  sleeper_.join_group(group);
  observer_ = &observer;
  return lifetime_;
}

void Waitable::leave_group() noexcept {
  observer_ = nullptr;
  sleeper_.leave_group();
  if (bus().usability() == Status::done) sleeper_.disarm();
}

void Waitable::interrupt() noexcept {
  if (bus().forked()) return;
  interrupted_.store(true);
  sleeper_.rouse();
}

int Waitable::open_descriptor(bool has_due_times) {
  if (!sleeper_.has_fifo()) {
    sleeper_.open_fifo();
    bus().channels.waker.keep_own_fifo(claimed_.number());
  }
  if (has_due_times && !alarm_) alarm_.emplace(sleeper_.descriptor(), EPOLLIN);
  return alarm_ ? alarm_->descriptor() : sleeper_.descriptor();
}

bool Waitable::make_readable_at(Clock::time_point time) noexcept {
  if (time == kAtOnce || (time != kNotUntilWoken && time <= Clock::now())) {
    sleeper_.signal_fifo();
    return true;
  }
  if (alarm_) alarm_->set(time);
  return false;
}

}  // namespace latchbus::detail
