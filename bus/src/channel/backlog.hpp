// What a subscriber has yet to take from a queue, as a third party sees it.
//
// A large value stays in its own block, and its frame only refers to it. Nothing is counted: once
// the key has let go of the block, whoever wants it asks whether the frame is still within some
// member's depth and bytes. So a writer does nothing for a member that has stalled.
#pragma once

#include "channel/channel.hpp"
#include "channel/subscriber_table.hpp"

namespace latchbus::detail {

struct Unread {
  std::uint64_t messages = 0;
  std::uint64_t value_bytes = 0;  ///< Exact if the large values are of one size, and never too few.
};

Unread unread_by(const Position& position, const SubscriberSlot& slot, const ChannelView& channel,
                 const Queue& queue) noexcept;

/// Calls `visit(position, slot, unread)` on each member of a queue that is listening.
template <class Visit>
void for_each_unread(const SubscriberTable& subscribers, const ChannelView& channel,
                     const Queue& queue, Visit&& visit) {
  for (Position& position : channel.positions_in(queue)) {
    const SubscriberSlot* const slot = subscribers.listening(position.member.load(kRelaxed));
    if (slot != nullptr && !position.is_evicted())
      visit(position, *slot, unread_by(position, *slot, channel, queue));
  }
}

class QueuedValues final : public QueueLookup {
 public:
  explicit QueuedValues(const SubscriberTable& subscribers) noexcept : subscribers_(subscribers) {}

  [[nodiscard]] bool is_queued(Ref block) const noexcept override;
  void disown(Ref block) const noexcept override;

 private:
  /// Where a large value's frame stands in its queue.
  struct Place {
    std::uint64_t number;
    std::uint64_t bytes_before;
  };

  [[nodiscard]] bool is_in(const ChannelView& channel, const Queue& queue,
                           Ref block) const noexcept;
  [[nodiscard]] std::optional<Place> place_at(Ref frame, const ChannelView& channel,
                                              Ref block) const noexcept;
  [[nodiscard]] std::optional<Place> search(const ChannelView& channel, const Queue& queue,
                                            Ref block) const noexcept;

  const SubscriberTable& subscribers_;
};

}  // namespace latchbus::detail
