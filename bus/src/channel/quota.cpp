#include "channel/quota.hpp"

#include "channel/queue.hpp"

namespace latchbus::detail {

QueueUse Quota::use_of(const SubscriberSlot& slot) const noexcept {
  QueueUse use;
  for_each_lane(cache_.segment, header_, slot, [&](const LaneView& view) {
    use.lane_bytes += Heap::capacity_for(Lane::bytes_for(view.depth));
    use.value_bytes += view.queued_bytes();
    use.entries += view.length();
  });
  return use;
}

bool Quota::admits(std::uint64_t own, std::uint64_t more) const noexcept {
  if (is_ample(own + more)) return true;
  std::uint64_t pinned = more;
  for (std::uint32_t slot = 0; slot < cache_.participants.slot_limit(); ++slot) {
    pinned += cache_.hazards.bytes_held_in(slot);
  }
  for (std::uint32_t number = 0; number < header_.subscriber_limit.load(); ++number) {
    const QueueUse use = use_of(header_.subscribers[number]);
    pinned += use.lane_bytes + use.value_bytes;
  }
  return pinned + own + more <= cache_.segment.capacity() / 2;
}

}  // namespace latchbus::detail
