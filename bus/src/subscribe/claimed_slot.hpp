// A slot among a bus's subscribers, for as long as this lives. Its owner can sleep and be woken.
#pragma once

#include <memory>

#include "context/context.hpp"

namespace latchbus::detail {

class ClaimedSlot {
 public:
  /// The slot starts suspended.
  ClaimedSlot(std::shared_ptr<Context> bus, const SubscriberShape& shape);
  ClaimedSlot(const ClaimedSlot&) = delete;
  ClaimedSlot& operator=(const ClaimedSlot&) = delete;
  ~ClaimedSlot();

  [[nodiscard]] Context& bus() const noexcept { return *bus_; }
  [[nodiscard]] std::uint32_t number() const noexcept { return number_; }
  [[nodiscard]] SubscriberSlot& slot() const noexcept { return *slot_; }

  void move_to(Phase phase) const noexcept;

 private:
  std::shared_ptr<Context> bus_;
  std::uint32_t number_ = 0;
  SubscriberSlot* slot_ = nullptr;
};

}  // namespace latchbus::detail
