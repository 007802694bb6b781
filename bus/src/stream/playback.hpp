// What is behind a `StreamReader`: one process's place in a log.
#pragma once

#include <latchbus/message.hpp>

#include "log/log_cursor.hpp"
#include "stream/listener.hpp"
#include "subscribe/waiter.hpp"

namespace latchbus::detail {

class Playback {
 public:
  Playback(const std::shared_ptr<Context>& bus, std::shared_ptr<const Log> log, Offset start);

  [[nodiscard]] Waiter<Playback>& waiter() noexcept { return waiter_; }

  // For the waiter.
  bool take(Message& into);
  [[nodiscard]] bool may_have_any() const noexcept {
    return next_ <= log_->slot().last.load() || log_->is_removed() ||
           listener_.claimed_slot().bus().usability() != Status::done;
  }

 private:
  Listener listener_;
  std::shared_ptr<const Log> log_;
  LogCursor cursor_;
  Offset next_;
  std::uint64_t missed_ = 0;
  Waiter<Playback> waiter_;
};

}  // namespace latchbus::detail
