// A slot among a bus's subscribers, for as long as this lives. Its owner can sleep and be woken.
#pragma once

#include <memory>

#include "attachment.hpp"

namespace latchbus::detail {

class Seat {
 public:
  /// The slot starts suspended.
  Seat(std::shared_ptr<Attachment> bus, const SubscriberShape& shape);
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat();

  [[nodiscard]] Attachment& bus() const noexcept { return *bus_; }
  [[nodiscard]] std::uint32_t number() const noexcept { return number_; }
  [[nodiscard]] SubscriberSlot& slot() const noexcept { return *slot_; }

  void move_to(Phase phase) const noexcept;

 private:
  std::shared_ptr<Attachment> bus_;
  std::uint32_t number_ = 0;
  SubscriberSlot* slot_ = nullptr;
};

}  // namespace latchbus::detail
