#include "channel/backlog.hpp"

namespace latchbus::detail {
namespace {

std::uint64_t bytes_allowed(const SubscriberSlot& slot, const Queue& queue) {
  return std::min(slot.queue_bytes.load(kRelaxed), queue.value_quota.load(kRelaxed));
}

/// The first line of a frame that may be changing.
struct FrameCopy {
  FrameCopy(const Segment& segment, Ref ref) {
    load_words(this, segment.at<Frame>(ref), sizeof *this);
  }

  std::uint64_t mark;
  Frame::Shape shape;
  std::uint64_t seq_and_type;
  std::uint64_t time_ns;
  std::array<std::uint64_t, 4> words;
};

}  // namespace

Unread unread_by(const Position& position, const SubscriberSlot& slot, const ChannelView& channel,
                 const Queue& queue) noexcept {
  // The member can be a frame ahead of the count, which the writer moves after the mark.
  const auto ahead_of = [](const Word& behind, const Word& ahead) {
    const std::uint64_t front = ahead.load(kRelaxed);
    return front - std::min(front, behind.load(kRelaxed));
  };
  Unread unread{ahead_of(position.taken, queue.count), 0};
  const bool is_lossless = channel->is_lossless.load(kRelaxed) != 0 && slot.queues();
  if (!is_lossless)
    unread.messages = std::min<std::uint64_t>(unread.messages, slot.depth.load(kRelaxed));
  const std::uint64_t largest = queue.largest_value_bytes.load(kRelaxed);
  if (!slot.keeps_values() || largest == 0) return unread;
  const std::uint64_t behind = ahead_of(position.taken_bytes, queue.value_bytes);
  const std::uint64_t bytes = std::min({behind, unread.messages * largest, kMaxCapacityBytes});
  std::uint64_t allowed = bytes_allowed(slot, queue);
  if (behind == ahead_of(position.taken, queue.count) * largest) {
    allowed -= allowed % largest;
    if (!is_lossless) unread.messages = std::min(unread.messages, std::max(allowed / largest, 1UL));
  }
  unread.value_bytes = is_lossless ? bytes : std::min(bytes, allowed);
  return unread;
}

std::optional<QueuedValues::Place> QueuedValues::place_at(Ref frame, const ChannelView& channel,
                                                          Ref block) const noexcept {
  const Segment& segment = subscribers_.cache().segment;
  if (!segment.contains(frame, sizeof(FrameCopy))) return std::nullopt;
  const FrameCopy copy(segment, frame);
  const bool is_its = copy.shape.kind == Frame::kReference &&
                      static_cast<Ref>(copy.words[0]) == block &&
                      copy.time_ns == segment.at<ValueHeader>(block)->time_ns.load(kRelaxed);
  if (!is_its) return std::nullopt;
  return Place{copy.mark ^ channel->id(), copy.words[1] - copy.words[2]};
}

// A value's header names only its first frame, so this is for filtered and late members.
std::optional<QueuedValues::Place> QueuedValues::search(const ChannelView& channel,
                                                        const Queue& queue,
                                                        Ref block) const noexcept {
  const Segment& segment = subscribers_.cache().segment;
  const std::uint64_t time_ns = segment.at<ValueHeader>(block)->time_ns.load(kRelaxed);
  const auto search_term = [&](Ref from, std::uint64_t count) -> std::optional<Place> {
    while (segment.contains(from, sizeof(FrameCopy))) {
      const FrameCopy copy(segment, from);
      if (copy.mark != (channel->id() ^ count) || copy.shape.count == 0 || copy.time_ns > time_ns)
        break;
      if (const std::optional<Place> found = place_at(from, channel, block)) return found;
      count += copy.shape.count;
      from += static_cast<Ref>(copy.shape.frame_bytes() / kRefBytes);
    }
    return std::nullopt;
  };
  std::optional<Place> place;
  Ref frame = 0;
  std::uint64_t number = 0;
  for_each_term(segment, queue, [&](Ref ref, const Term& term) {
    const std::uint64_t first = term.first.load();
    const FrameCopy copy(segment, first_frame_in(ref));
    if (copy.mark != (channel->id() ^ first) || copy.shape.kind == Frame::kJump) return true;
    // A transaction's frames share one time, and may fill several terms.
    if (copy.time_ns == time_ns) place = search_term(first_frame_in(ref), first);
    if (copy.time_ns < time_ns && (frame == 0 || first > number)) {
      frame = first_frame_in(ref);
      number = first;
    }
    return !place;
  });
  return place ? place : search_term(frame, number);
}

bool QueuedValues::is_in(const ChannelView& channel, const Queue& queue, Ref block) const noexcept {
  const ValueHeader& header = *subscribers_.cache().segment.at<ValueHeader>(block);
  const bool has_first_frame =
      channel.queues().size() == 1 && header.channels[0].load(kRelaxed) == channel.ref();
  const bool is_lossless = channel->is_lossless.load(kRelaxed) != 0;
  std::optional<Place> place;
  for (const Position& position : channel.positions_in(queue)) {
    const SubscriberSlot* const slot = subscribers_.listening(position.member.load(kRelaxed));
    // [taken] A member has its hazard pointer to the block before it moves past the frame.
    const std::uint64_t taken = position.taken.load();
    const std::uint64_t count = queue.count.load();
    if (slot == nullptr || !slot->keeps_values() || position.is_evicted() || taken >= count)
      continue;
    if (!place) {
      place = has_first_frame ? place_at(header.frame.load(kRelaxed), channel, block)
                              : search(channel, queue, block);
    }
    if (!place) return false;
    const bool is_kept = is_lossless || (count - place->number <= slot->depth.load(kRelaxed) &&
                                         queue.value_bytes.load(kRelaxed) - place->bytes_before <=
                                             bytes_allowed(*slot, queue));
    if (taken <= place->number && is_kept) return true;
  }
  return false;
}

bool QueuedValues::is_queued(Ref block) const noexcept {
  const Cache& cache = subscribers_.cache();
  const ValueHeader& header = *cache.segment.at<ValueHeader>(block);
  if (!header.is_sealed()) return false;
  return std::ranges::any_of(header.channels, [&](const std::atomic<Ref>& ref) {
    const ChannelView channel = ChannelView::find(cache.segment, cache.heap, ref.load(kRelaxed));
    return channel && std::ranges::any_of(channel.queues(), [&](const Queue& queue) {
             return is_in(channel, queue, block);
           });
  });
}

void QueuedValues::disown(Ref block) const noexcept {
  ValueHeader& header = *subscribers_.cache().segment.at<ValueHeader>(block);
  if (header.is_sealed()) header.seal.store(0);  // [seal]
}

}  // namespace latchbus::detail
