// Waiting for a log to change. A listener sleeps as a subscriber does, in a slot that follows no
// key.
#pragma once

#include <memory>

#include "context/context.hpp"
#include "log/log.hpp"
#include "subscribe/claimed_slot.hpp"

namespace latchbus::detail {

class Listener {
 public:
  Listener(const std::shared_ptr<Context>& bus, const Log& log);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] const ClaimedSlot& claimed_slot() const noexcept { return claimed_; }

 private:
  ClaimedSlot claimed_;
  LogSlot& log_;
};

}  // namespace latchbus::detail
