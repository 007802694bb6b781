#include "channel/queue.hpp"

#include <algorithm>

namespace latchbus::detail {

void LaneWriter::take_over(Lane& lane, std::uint32_t depth, ParticipantId self) noexcept {
  const std::uint64_t tail = lane.tail.load();
  const LaneEntry& last = lane.entry(tail, depth);
  if (last.mark.load() == Lane::mark_for(tail)) {
    if (last.version.form == Form::held) lane.pushed_bytes.store(last.version.data[1]);
    lane.tail.store(tail + 1);
  }
  lane.writer = self;
}

LaneReader* LaneMerger::merge(const Segment& segment, const SubscriberSlot& slot) noexcept {
  // Seeing an entry shows us all that came before it, perhaps in a lane already passed over. So
  // look again until the choice stands.
  for (LaneReader* chosen = nullptr;;) {
    if (slot.lanes_added.load() != lanes_added_) [[unlikely]]
      adopt(segment, slot);
    LaneReader* best = nullptr;
    std::uint64_t best_time = ~std::uint64_t{0};
    for (LaneReader& reader : readers_) {
      const LaneEntry* entry = reader.front();
      if (entry == nullptr || entry->version.time_ns >= best_time) continue;
      best = &reader;
      best_time = entry->version.time_ns;
    }
    if (best == chosen) return best;
    chosen = best;
  }
}

void LaneMerger::adopt(const Segment& segment, const SubscriberSlot& slot) noexcept {
  lanes_added_ = slot.lanes_added.load();
  const auto& body = *segment.at<SubscriberBody>(slot.body.load());
  for (std::uint32_t word = 0; word < adopted_.size(); ++word) {
    const std::uint64_t fresh = body.has_lane[word].load() & ~adopted_[word];
    adopted_[word] |= fresh;
    for_each_bit(fresh, word * 64, [&](std::uint32_t writer) {
      const LaneLink link = body.lane(writer);
      readers_.emplace_back(*segment.at<Lane>(link.ref()), link.depth(slot));
    });
  }
  only_ = readers_.size() == 1 ? readers_.data() : nullptr;
}

bool make_lane(const Segment& segment, const Heap& heap, SubscriberSlot& slot,
               std::uint32_t subscriber, std::uint32_t writer, bool full_depth) noexcept {
  auto& body = *segment.at<SubscriberBody>(slot.body.load());
  const BlockState linked = lane_state(subscriber, writer);
  // The link is written first and the block's state second, and the lane exists once they agree.
  // So the slot's last owner may have left a whole lane that is not yet announced, or a stale link.
  LaneLink link = body.lane(writer);
  Block block = link.ref() != 0 ? heap.locate(link.ref()) : Block{};
  if (!block || block.state() != linked) {
    link = {full_depth ? 0 : LaneLink::kShort};
    block = heap.allocate(Lane::bytes_for(link.depth(slot)));
    if (!block) return false;
    zero_words(segment.at<Lane>(block.ref()), Lane::bytes_for(1));
    link.bits |= block.ref();
    body.lanes[writer].store(link.bits);
    block.set(linked);
  }
  set_bits(body.has_lane[writer / 64], bit(writer));
  slot.lanes_added.fetch_add(1);
  body.lanes[writer].store(link.bits | LaneLink::kReady);
  return true;
}

LaneView LaneView::of(const Segment& segment, const SubscriberSlot& slot,
                      std::uint32_t writer) noexcept {
  const SubscriberState state = slot.load_state();
  const Ref body = slot.body.load();
  if (state.phase() != Phase::open || !segment.contains(body, sizeof(SubscriberBody))) return {};
  const LaneLink link = segment.at<SubscriberBody>(body)->lane(writer);
  const std::uint32_t depth = link.depth(slot);
  if (!link.ready() || slot.state.load() != state.bits()) return {};
  if (depth == 0 || !segment.contains(link.ref(), Lane::bytes_for(depth))) return {};
  return {segment.at<Lane>(link.ref()), depth};
}

// The subscriber can be an entry ahead of the tail, which the writer moves last.
std::uint64_t LaneView::length() const noexcept {
  const std::uint64_t tail = lane->tail.load();
  return std::min<std::uint64_t>(tail - std::min(tail, lane->head.load()), depth);
}

std::uint64_t LaneView::queued_bytes() const noexcept {
  const std::uint64_t pushed = lane->pushed_bytes.load();
  return std::min(pushed - std::min(pushed, lane->taken_bytes.load()), kMaxCapacityBytes);
}

bool LaneView::names_from(const Word& position, Ref block, std::uint64_t time_ns) const noexcept {
  const std::uint64_t head = position.load();                                // [taken]
  std::uint64_t tail = lane->tail.load();                                    // [ready]
  if (lane->entry(tail, depth).mark.load() == Lane::mark_for(tail)) ++tail;  // Its writer died.

  std::uint64_t low = head;
  std::uint64_t high = std::min(tail, head + depth);
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    Version version{};
    load_words(&version, &lane->entry(middle, depth).version, sizeof version);
    if (version.time_ns == time_ns) return version.form == Form::held && version.block() == block;
    // An entry that has been taken, and perhaps overwritten since, is older than any still queued.
    // [overtaken] Pairs with the fence in `LaneWriter::push`.
    std::atomic_thread_fence(kAcquire);
    if (middle < position.load() || version.time_ns < time_ns) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return false;
}

bool QueueSearch::is_queued(Ref block) const noexcept {
  const ChannelHeader& channel_header =
      *reinterpret_cast<const ChannelHeader*>(segment_.header().channels);
  const ValueHeader& header = *segment_.at<ValueHeader>(block);
  const std::uint32_t writer = header.writer_slot.load(kRelaxed) % kMaxWriters;
  const std::uint32_t limit = channel_header.subscriber_limit.load();
  constexpr std::uint32_t kStride = 64 * std::tuple_size_v<decltype(header.queued_for)>;
  bool queued = false;
  for (std::uint32_t base = 0; base < limit; base += 64) {
    const std::uint64_t candidates = header.queued_for[base % kStride / 64].load(kRelaxed);
    for_each_bit(candidates, base, [&](std::uint32_t subscriber) {
      if (queued) return;
      const LaneView view = LaneView::of(segment_, channel_header.subscribers[subscriber], writer);
      queued = view.lane != nullptr && view.names(block, header.time_ns.load(kRelaxed));
    });
  }
  return queued;
}

}  // namespace latchbus::detail
