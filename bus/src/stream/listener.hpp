// Waiting for a log to change. A listener sleeps as a subscriber does, in a slot that follows no
// key.
#pragma once

#include <memory>

#include "attachment.hpp"
#include "disk/log.hpp"
#include "seat.hpp"

namespace latchbus::detail {

class Listener {
 public:
  Listener(const std::shared_ptr<Attachment>& bus, const Log& log);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] const Seat& seat() const noexcept { return seat_; }

 private:
  Seat seat_;
  LogSlot& log_;
};

/// After the change and a `full_fence`. Bits that the dead left behind are passed over.
inline void wake_listeners(Attachment& bus, const LogSlot& log, LogNumber number) noexcept {
  for_each_bit(log.listener_words.load(), 0, [&](std::uint32_t word) {
    for_each_bit(log.listeners[word].load(), word * 64, [&](std::uint32_t subscriber) {
      const SubscriberSlot& slot = bus.subscribers.slot(subscriber);
      if (bus.waker.is_needed(subscriber) && slot.flags.load() == SubscriberSlot::kListens &&
          slot.depth.load() == number) {
        bus.waker.wake(subscriber);
      }
    });
  });
}

}  // namespace latchbus::detail
