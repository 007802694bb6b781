// The subscriber's side of its channels: which of them have frames, and which frame comes next.
//
// It polls only its active positions. Those that stay idle are parked, and their writers ring its
// doorbell instead. Frames are merged by time, which rises with each version of a key and each
// publish of a thread.
#pragma once

#include "channel/channel.hpp"
#include "channel/channels.hpp"

namespace latchbus::detail {

class Inbox {
 public:
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};

  Inbox(const Channels& channels, std::uint32_t subscriber) noexcept;

  /// For a subscriber that has started a new incarnation.
  void reset() noexcept;

  /// The position whose frame comes next, or null.
  Position* earliest() noexcept {
    if (active_count_ != 1) [[unlikely]]
      return active_count_ == 0 && !has_news() ? nullptr : merge();
    Position& only = at(first_active_);
    const Frame& frame = frame_at(only);
    if (frame.mark.load(kAcquire) != only.next_mark) {  // [ready]
      prefetch_for_reading(&frame + 2);  // So that the lines of a longer frame travel together.
      return has_news() || is_closed(only) ? merge() : nullptr;
    }
    // The writer may have this line. Were we to read it first, it would have to come twice.
    prefetch_for_writing(&only.taken);
    // Seeing a frame shows us all that came before it, which may have rung the doorbell.
    const bool is_next = frame.shape.plain_kind() < Frame::kJump &&
                         only.is_lapped.load(kRelaxed) == 0 && !has_news();
    return is_next ? &only : merge();
  }
  /// Ask after seeing frames in one position. If false, older ones may be waiting in another.
  [[nodiscard]] bool has_one_source() const noexcept { return active_count_ == 1 && !has_news(); }
  /// Those of that position's frames that are older than this come next.
  [[nodiscard]] std::uint64_t time_of_others(const Position& position) noexcept;

  /// On taking a transaction's frame. `next_in_transaction` then finds the rest, in any channel.
  void follow_transaction_at(const Position& position) noexcept {
    followed_ = transaction_at(position);
  }
  Position* next_in_transaction() noexcept;

  [[nodiscard]] const Frame& frame_at(const Position& position) const noexcept {
    return at<Frame>(position.frame);
  }
  [[nodiscard]] std::uint64_t time_at(const Position& position) const noexcept {
    return frame_at(position).time_ns + position.index;
  }

  /// For a large value's frame: whether newer ones have pushed it out of the queue's bytes.
  [[nodiscard]] bool is_pushed_out(const Position& position) const noexcept;

  /// Moves past messages of the frame that it is at.
  void advance(Position& position, std::uint32_t count) const noexcept {
    const Frame& frame = frame_at(position);
    const Frame::Shape shape = frame.shape;
    if (shape.kind == Frame::kReference) [[unlikely]]
      position.taken_bytes.store(frame.words()[1], kRelaxed);
    position.index += count;
    if (position.index < shape.count)
      return note_taken(position, position.taken.load(kRelaxed) + count);
    position.index = 0;
    pass_frames(position, count, shape.frame_bytes());
  }
  /// Moves past that many messages, to the frame that is that many bytes on.
  static void pass_frames(Position& position, std::size_t count, std::size_t bytes) noexcept {
    const std::uint64_t taken = position.taken.load(kRelaxed) + count;
    position.frame += static_cast<Ref>(bytes / kRefBytes);
    position.next_mark = position.channel_id ^ taken;
    note_taken(position, taken);
  }

  /// If more than that many messages are waiting there, it passes them all, as lost.
  void skip_if_behind(Position& position, std::uint64_t most) noexcept;

  /// Whether some version may have been lost since the last call.
  bool take_loss() noexcept { return std::exchange(has_lost_, false); }
  [[nodiscard]] bool has_lost() const noexcept { return has_lost_; }

  /// False only if there is surely nothing new.
  [[nodiscard]] bool may_have_any() const noexcept;
  /// Before sleeping. Unless it is true, some writer may not ring.
  bool park_all() noexcept;

 private:
  template <class Part = Position>
  [[nodiscard]] Part& at(Ref ref) const noexcept {
    return *reinterpret_cast<Part*>(base_ + std::size_t{ref} * kRefBytes);
  }
  [[nodiscard]] bool has_news() const noexcept { return slot_.doorbell.load().news != 0; }
  [[nodiscard]] bool is_marked(const Position& position) const noexcept {
    // [ready] Pairs with the release in `Appender::publish`.
    return frame_at(position).mark.load(kAcquire) == position.next_mark;
  }
  static void note_taken(Position& position, std::uint64_t taken) noexcept {
    position.idleness = 0;
    // [taken] Pairs with the writer's loads, and those in `QueuedValues`: we have finished with the
    // frames, and have our hazard pointers to their values.
    position.taken.store(taken, kRelease);
  }
  [[nodiscard]] bool is_closed(const Position& position) const noexcept {
    return at<Channel>(position.channel).phase() != Channel::kOpen;
  }

  /// A thread's writer slot, and the time that all the frames have.
  using TransactionId = std::pair<std::uint32_t, std::uint64_t>;
  [[nodiscard]] TransactionId transaction_at(const Position& position) const noexcept;
  /// For a frame that is marked: whether its transaction has frames yet to write.
  [[nodiscard]] bool is_held(Position& position) const noexcept;
  /// Whether it has such a frame, and the writer will wake us for it.
  [[nodiscard]] bool awaits_release(Position& position) const noexcept;

  Position* merge() noexcept;
  /// Whether it has a frame, once it has followed jumps and skipped what is beyond its depth.
  bool find_frame(Position& position) noexcept;
  bool find_released_frame(Position& position) noexcept {
    return find_frame(position) && !is_held(position);
  }
  [[nodiscard]] bool enter(Position& position, Ref term, std::uint64_t first) const noexcept;
  /// Moves to the writer's tail, with no walk through the frames. If false, it must seek.
  [[nodiscard]] bool enter_at_tail(Position& position) const noexcept;
  /// Moves to that message, or else to the oldest that is left.
  void seek(Position& position, std::uint64_t number) noexcept;

  void answer_doorbell() noexcept;
  /// False unless that is a position of ours that was ringing. `next` is the one below it.
  bool activate(Ref ref, Ref& next) noexcept;
  /// Takes the position that `link` names off the active list, if it can be parked.
  bool try_park(Ref& link, Biases::Wait wait) noexcept;

  const Channels& channels_;
  const Segment& segment_;
  std::byte* base_;
  SubscriberSlot& slot_;
  std::uint32_t subscriber_;
  Member member_{};
  Ref first_active_ = 0;
  std::uint32_t active_count_ = 0;
  bool has_lost_ = false;
  TransactionId followed_{};
};

}  // namespace latchbus::detail
