#include "subscribe/claimed_slot.hpp"

#include "publish/retry.hpp"

namespace latchbus::detail {

ClaimedSlot::ClaimedSlot(std::shared_ptr<Context> bus, const SubscriberShape& shape)
    : bus_(std::move(bus)) {
  in_setup(*bus_, {"a new subscriber"}, [&] {
    const SubscriberTable::Claimed claimed = bus_->channels.subscribers.claim(shape, number_);
    if (claimed == SubscriberTable::Claimed::no_room) return Status::no_room;
    return claimed == SubscriberTable::Claimed::yes ? Status::done : Status::no_subscriber;
  });
  slot_ = &bus_->channels.subscribers.slot(number_);
}

ClaimedSlot::~ClaimedSlot() {
  if (bus_->usability() != Status::done) return;
  // This one step is enough for writers. If the lock is busy, a maintenance pass frees the memory.
  move_to(Phase::closing);
  try_in_slices(bus_->cache, kBriefTimeout, [this](Slice& slice) {
    return bus_->channels.subscribers.finish_closing(number_, slice);
  });
}

void ClaimedSlot::move_to(Phase phase) const noexcept {
  while (!SubscriberTable::advance(*slot_, slot_->load_state(), phase)) {
  }
}

}  // namespace latchbus::detail
