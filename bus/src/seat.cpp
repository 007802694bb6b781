#include "seat.hpp"

#include "write.hpp"

namespace latchbus::detail {

Seat::Seat(std::shared_ptr<Attachment> bus, const SubscriberShape& shape) : bus_(std::move(bus)) {
  in_setup(*bus_, {"a new subscriber"}, [&] {
    bus_->subscribers.finish_closing();
    const std::optional<std::uint32_t> number = bus_->subscribers.claim(shape);
    number_ = number.value_or(0);
    return number ? Status::done : Status::no_subscriber;
  });
  slot_ = &bus_->subscribers.slot(number_);
}

Seat::~Seat() {
  if (bus_->usability() != Status::done) return;
  // This one step is enough for writers. If the lock is busy, a patrol frees the memory.
  move_to(Phase::closing);
  try_in_setup(bus_->store, kBriefPatience, [this] { bus_->subscribers.finish_closing(); });
}

void Seat::move_to(Phase phase) const noexcept {
  while (!bus_->subscribers.advance(number_, slot_->load_state(), phase)) {
  }
}

}  // namespace latchbus::detail
