// The three sides of a lane: its writer's, its subscriber's, and an onlooker's.
//
// An entry that names a held block keeps that block from being reused until the subscriber has
// moved past it. Nothing is counted: whoever wants the block looks in the lane.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "channel/layout.hpp"
#include "heap/heap.hpp"
#include "segment/residency.hpp"

namespace latchbus::detail {

constexpr BlockState lane_state(std::uint32_t subscriber, std::uint32_t writer) noexcept {
  return {Role::lane, std::uint64_t{subscriber} << 32 | writer};
}

/// The lane that a publisher last pushed into, which may since have been freed.
struct LaneHint {
  /// Starts taking the next entry's line from a subscriber that polls it.
  void begin_hand_off() const noexcept {
    if (lane != nullptr) prefetch_for_writing(&lane->entry(lane->tail.load(kRelaxed), depth));
  }

  /// Starts fetching what `LaneWriter::catch_up` will read.
  void begin_catching_up() const noexcept {
    if (lane != nullptr) prefetch_for_reading(&lane->head);
  }

  Lane* lane = nullptr;
  std::uint32_t depth = 0;
};

class LaneWriter {
 public:
  /// No lane. A `std::optional` would be passed through memory, which stalls the hand-off.
  LaneWriter() noexcept = default;
  LaneWriter(Lane& lane, std::uint32_t depth, ParticipantId self) noexcept
      : lane_(&lane), depth_(depth) {
    if (lane.writer != self) [[unlikely]]
      take_over(lane, depth, self);
  }

  explicit operator bool() const noexcept { return lane_ != nullptr; }
  [[nodiscard]] LaneHint hint() const noexcept { return {lane_, depth_}; }
  /// Never more than the truth; exact just after `catch_up`.
  [[nodiscard]] std::size_t known_room() const noexcept {
    return depth_ - (tail() - lane_->known_head.load(kRelaxed));
  }
  [[nodiscard]] bool is_crowded() const noexcept { return known_room() < depth_ / 32; }
  /// How many of that many entries fit.
  [[nodiscard]] std::size_t room_for(std::size_t wanted) const noexcept {
    if (known_room() >= wanted) [[likely]]
      return wanted;
    catch_up();
    return std::min(known_room(), wanted);
  }
  [[nodiscard]] bool has_room() const noexcept { return room_for(1) != 0; }
  [[nodiscard]] LaneEntry& next_entry() const noexcept { return lane_->entry(tail(), depth_); }

  // These take cache lines from the subscriber early, by a harmless store. Some processors ignore a
  // prefetch of a line that they already share.

  /// For a lane with room: the line that `push` will write, so that the work between hides the
  /// wait.
  void begin_push() const noexcept {
    next_entry().interest = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  /// In a run: now and then, the lines of many to come, so that one wait serves for them all.
  void take_lines_ahead(Form form) const noexcept {
    constexpr std::size_t kLines = 16;
    if (tail() % kLines != 0 || known_room() < 2 * kLines) [[likely]]
      return;
    for (std::size_t ahead = kLines; ahead < 2 * kLines; ++ahead) {
      LaneEntry& entry = lane_->entry(tail() + ahead, depth_);
      entry.interest = 0;
      if (form == Form::copied) zero_words(&entry.more, sizeof(Word));
    }
  }

  /// Never less than the truth; exact just after `catch_up`.
  [[nodiscard]] std::uint64_t queued_bytes() const noexcept {
    return lane_->pushed_bytes.load(kRelaxed) - lane_->known_taken_bytes;
  }
  void catch_up() const noexcept {
    // [taken] Pairs with `LaneReader::pop`, and passes that on to `LaneView::names`.
    lane_->known_head.store(lane_->head.load(kAcquire), kRelease);
    lane_->known_taken_bytes = lane_->taken_bytes.load(kRelaxed);
  }

  /// `bytes` is read only for a `copied` value.
  void push(std::uint32_t interest, Seq seq, const Version& version,
            const std::byte* bytes) const noexcept {
    switch (version.form) {
      case Form::copied:
        return push<Form::copied>(interest, seq, version, bytes);
      case Form::held:
        return push<Form::held>(interest, seq, version, bytes);
      default:
        return push<Form::embedded>(interest, seq, version, bytes);
    }
  }

  /// The same, for a caller that knows the form. An erase goes as `embedded`.
  template <Form Shape>
  void push(std::uint32_t interest, Seq seq, const Version& version,
            const std::byte* bytes) const noexcept {
    const std::uint64_t position = tail();
    // A new lane is not cleared, so the first lap clears each mark before it can be looked at.
    if (position + 1 < depth_) [[unlikely]]
      lane_->entry(position + 1, depth_).mark.store(0, kRelaxed);
    LaneEntry& entry = lane_->entry(position, depth_);
    // [overtaken] Pairs with the fence in `LaneView::names`: an onlooker that sees any of these
    // words also sees that the entry's last occupant was taken.
    std::atomic_thread_fence(kRelease);
    entry.interest = interest;
    entry.seq = seq;
    store_words(&entry.version, &version,
                Shape == Form::copied ? offsetof(Version, data) : sizeof version);
    std::uint64_t pushed_bytes = 0;
    if constexpr (Shape == Form::copied) {
      store_words(&entry.version.data, bytes, version.small_size);
    } else if constexpr (Shape == Form::held) {
      pushed_bytes = lane_->pushed_bytes.load(kRelaxed) + version.footprint();
      store_words(&entry.version.data[1], &pushed_bytes, sizeof pushed_bytes);
    }
    // [ready] Pairs with the acquire in `LaneReader::front`: whoever sees the mark sees the entry.
    // Dying before this line leaves it unseen; after, `take_over` counts it.
    entry.mark.store(Lane::mark_for(position), kRelease);
    if constexpr (Shape == Form::held) lane_->pushed_bytes.store(pushed_bytes, kRelaxed);
    lane_->tail.store(position + 1, kRelease);  // [ready] Pairs with the load in `LaneView::names`.
  }

 private:
  [[nodiscard]] std::uint64_t tail() const noexcept { return lane_->tail.load(kRelaxed); }
  static void take_over(Lane& lane, std::uint32_t depth, ParticipantId self) noexcept;

  Lane* lane_ = nullptr;
  std::uint32_t depth_ = 0;
};

class LaneReader {
 public:
  LaneReader(Lane& lane, std::uint32_t depth) noexcept
      : lane_(&lane), next_(&lane.entry(0, depth)), depth_(depth) {}

  /// Null if nothing is ready.
  [[nodiscard]] const LaneEntry* front() const noexcept {
    // An entry's second line is polled too, so that the two travel together.
    prefetch_for_reading(reinterpret_cast<const std::byte*>(next_) + 64);
    // [ready] Pairs with the release in `LaneWriter::push`.
    return next_->mark.load(kAcquire) == Lane::mark_for(head_) ? next_ : nullptr;
  }

  /// A writer of held values reads our position, so the line must be taken back before `pop`.
  void begin_pop() const noexcept { prefetch_for_writing(&lane_->head); }

  /// The entry that `front` has given.
  [[nodiscard]] const LaneEntry& entry() const noexcept { return *next_; }

  void pop() noexcept {
    if (next_->version.form == Form::held) {
      lane_->taken_bytes.store(next_->version.data[1], kRelaxed);
    }
    step();
    release();
  }
  /// The two halves of `pop`, for entries that name no held block. One release serves many steps.
  void step() noexcept { next_ = &lane_->entry(++head_, depth_); }
  void release() const noexcept {
    // [taken] Pairs with the loads in `LaneWriter::catch_up` and `LaneView::names`: they see our
    // hold on the entry's block, and we have finished with the entry.
    lane_->head.store(head_, kRelease);
  }

 private:
  Lane* lane_;
  const LaneEntry* next_;
  std::uint64_t head_ = 0;
  std::uint32_t depth_;
};

/// All of a subscriber's lanes, merged by time, which rises with each version of a key and each
/// publish of a thread.
class LaneMerger {
 public:
  LaneMerger() {
    readers_.reserve(kMaxWriters);
    touch_spare_room(readers_);
  }

  void reset() noexcept {
    readers_.clear();
    only_ = nullptr;
    adopted_ = {};
    lanes_added_ = 0;
  }

  [[nodiscard]] bool may_have_any(const SubscriberSlot& slot) const noexcept {
    for (const LaneReader& reader : readers_) {
      if (reader.front() != nullptr) return true;
    }
    return slot.lanes_added.load() != lanes_added_;
  }

  /// Ask after seeing an entry: if so, it comes next.
  [[nodiscard]] bool has_only_one(const SubscriberSlot& slot) const noexcept {
    return only_ != nullptr && slot.lanes_added.load() == lanes_added_;
  }

  /// The lane whose entry comes next, or null.
  LaneReader* earliest(const Segment& segment, const SubscriberSlot& slot) noexcept {
    if (only_ != nullptr) [[likely]] {
      LaneReader* const lane = only_->front() != nullptr ? only_ : nullptr;
      if (slot.lanes_added.load() == lanes_added_) [[likely]]
        return lane;
    }
    return merge(segment, slot);
  }

 private:
  LaneReader* merge(const Segment& segment, const SubscriberSlot& slot) noexcept;
  void adopt(const Segment& segment, const SubscriberSlot& slot) noexcept;

  std::vector<LaneReader> readers_;
  LaneReader* only_ = nullptr;  // If there is just one.
  std::uint32_t lanes_added_ = 0;
  std::array<std::uint64_t, kMaxWriters / 64> adopted_{};
};

/// A lane as a third party sees it, which may be freed while it looks. The answers are then
/// garbage, but the lane no longer counts for anything.
struct LaneView {
  /// No lane unless the subscriber is open and has one from that writer.
  static LaneView of(const Segment& segment, const SubscriberSlot& slot,
                     std::uint32_t writer) noexcept;

  [[nodiscard]] std::uint64_t length() const noexcept;
  [[nodiscard]] std::uint64_t queued_bytes() const noexcept;
  /// Whether the entry made at that time is still queued, and names that block.
  [[nodiscard]] bool names(Ref block, std::uint64_t time_ns) const noexcept {
    // The writer's copy of the position often settles it, and leaves the subscriber its line.
    return names_from(lane->known_head, block, time_ns) && names_from(lane->head, block, time_ns);
  }
  [[nodiscard]] bool names_from(const Word& position, Ref block,
                                std::uint64_t time_ns) const noexcept;

  Lane* lane = nullptr;
  std::uint32_t depth = 0;
};

template <class Visit>
void for_each_lane(const Segment& segment, const ChannelHeader& channel_header,
                   const SubscriberSlot& slot, Visit&& visit) {
  const Ref body = slot.body.load();
  if (body == 0 || !slot.is_open()) return;
  for (std::uint32_t base = 0; base < channel_header.writer_limit.load(); base += 64) {
    const std::uint64_t writers = segment.at<SubscriberBody>(body)->has_lane[base / 64].load();
    for_each_bit(writers, base, [&](std::uint32_t writer) {
      if (const LaneView view = LaneView::of(segment, slot, writer); view.lane != nullptr)
        visit(view);
    });
  }
}

/// Gives a writer its lane to a subscriber. The writer has the lock of one of that subscriber's
/// keys. False if the bus has no room.
bool make_lane(const Segment& segment, const Heap& heap, SubscriberSlot& slot,
               std::uint32_t subscriber, std::uint32_t writer, bool full_depth) noexcept;

class QueueSearch final : public QueueLookup {
 public:
  explicit QueueSearch(const Segment& segment) noexcept : segment_(segment) {}
  [[nodiscard]] bool is_queued(Ref block) const noexcept override;

 private:
  const Segment& segment_;
};

}  // namespace latchbus::detail
