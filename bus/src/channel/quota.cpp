#include "channel/quota.hpp"

namespace latchbus::detail {

std::uint64_t Quota::use_of(const ChannelView& channel, const Queue& queue) const noexcept {
  std::uint64_t value_bytes = 0;
  if (queue.largest_value_bytes.load(kRelaxed) != 0) {
    for_each_unread(subscribers_, channel, queue, [&](const auto&, const auto&, Unread unread) {
      value_bytes = std::max(value_bytes, unread.value_bytes);
    });
  }
  return queue.ring_bytes.load() + value_bytes;  // [quota]
}

std::uint64_t Quota::total() const noexcept {
  std::uint64_t total = 0;
  for (std::uint32_t slot = 0; slot < cache_.participants.slot_limit(); ++slot) {
    total += cache_.hazards.bytes_held_in(slot);
  }
  for_each_channel(cache_.segment, cache_.heap, [&](const ChannelView& channel) {
    const std::uint64_t id = channel->id();
    std::uint64_t own = 0;
    for (const Queue& queue : channel.queues()) own += use_of(channel, queue);
    if (channel->id() == id && id != 0) total += own;  // Otherwise it was freed meanwhile.
  });
  return total;
}

std::uint64_t Quota::for_values(const ChannelView& channel, const Queue& queue) const noexcept {
  const std::uint64_t half = cache_.segment.capacity() / 2;
  if (is_ample(0)) return half / 2;
  const std::uint64_t all = total();
  const std::uint64_t others = all - std::min(all, use_of(channel, queue));
  const std::uint64_t share = (half - std::min(half, others)) / 2;
  return share - std::min(share, queue.ring_bytes.load(kRelaxed));
}

}  // namespace latchbus::detail
