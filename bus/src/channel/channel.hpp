// A channel carries one thread's updates to one fan-out. A publish writes one frame, however many
// subscribers read it.
//
//   | Channel | Queue, shared | Queue, for each filtered member | Position, for each member |
//
//   Queue --term--> Term --next--> Term --next--> ...        a ring, the oldest after the newest
//                   | Frame | Frame | ... | jump to the next term |
//
// A queue numbers its messages from 0, and a position is how many a member has taken. Terms are
// only ever added to a ring. All the memory goes at once, when the channel has been closed and
// read.
#pragma once

#include <span>

#include "channel/layout.hpp"
#include "heap/heap.hpp"

namespace latchbus::detail {

/// The head of one message, or of a batch of them, which follow it end to end. Whole cache lines.
struct Frame {
  enum Kind : std::uint8_t {
    kValues,
    kErase,
    kReference,  ///< The payload is a `Version::data`, with `Queue::value_bytes` in its second
                 ///< word.
    kJump,       ///< To the term that stands in place of the key.
  };
  struct alignas(8) Shape {
    /// As one word, or the compiler stores it field by field.
    static Shape of(KeyNumber key, std::size_t size, std::size_t count, Kind kind,
                    bool is_filtered) noexcept {
      return std::bit_cast<Shape>(key | size << 32 | count << 48 | std::uint64_t{kind} << 56 |
                                  std::uint64_t{is_filtered} << 63);
    }
    [[nodiscard]] Shape for_transaction() const noexcept {
      return std::bit_cast<Shape>(bits() | bit(62));
    }
    /// Its kind, or more than any kind if it is in a transaction. One test then serves for both.
    [[nodiscard]] unsigned plain_kind() const noexcept { return bits() >> 56 & 0x7F; }
    [[nodiscard]] std::size_t frame_bytes() const noexcept {
      return round_up(sizeof(Frame) + std::size_t{size} * count + (is_filtered ? 8 : 0), 64);
    }
    [[nodiscard]] std::uint64_t bits() const noexcept {
      return std::bit_cast<std::uint64_t>(*this);
    }

    KeyNumber key;
    std::uint16_t size;  // Of each payload.
    std::uint8_t count;
    Kind kind : 6;
    bool in_transaction : 1;  // See publish/transaction_push.hpp.
    bool is_filtered : 1;     // Its last word is the key's `Withheld`.
  };

  static constexpr std::uint64_t pack(Seq seq, TypeId type) noexcept { return seq << 16 | type; }
  [[nodiscard]] Seq seq() const noexcept { return seq_and_type >> 16; }
  [[nodiscard]] TypeId type() const noexcept { return static_cast<TypeId>(seq_and_type); }
  /// Whether its last message is that version.
  [[nodiscard]] bool ends_with(KeyNumber key, Seq last, std::uint64_t last_ns) const noexcept {
    return shape.key == key && seq() + shape.count - 1 == last &&
           time_ns + shape.count - 1 == last_ns;
  }
  [[nodiscard]] std::byte* payload() const noexcept {
    return reinterpret_cast<std::byte*>(const_cast<Frame*>(this) + 1);
  }
  [[nodiscard]] std::uint64_t* words() const noexcept {
    return reinterpret_cast<std::uint64_t*>(payload());
  }
  [[nodiscard]] std::uint64_t& last_word(Shape its) const noexcept {
    return words()[(its.frame_bytes() - sizeof(Frame)) / 8 - 1];
  }

  Word mark;  // Once it is ready: the channel's id, and the first message's number.
  Shape shape;
  // Of the first message. Each later one adds 1 to both its number and its time.
  std::uint64_t seq_and_type;
  std::uint64_t time_ns;
};
LATCHBUS_PIN_LAYOUT(Frame, 32);

/// Written by the channel's writer. Its frames follow.
struct alignas(64) Term {
  static constexpr std::uint64_t kInvalid = ~std::uint64_t{0};

  Word first;  // The number of its first message, or `kInvalid` once it may be overwritten.
  Word end;    // Past its last one, once the writer has left it.
  Word start_ns;
  std::atomic<Ref> next;
  HalfWord bytes;
};
LATCHBUS_PIN_LAYOUT(Term, 64);

constexpr Ref first_frame_in(Ref term) noexcept { return term + sizeof(Term) / kRefBytes; }

/// Written by the channel's writer, but for `attention`.
struct alignas(64) Queue {
  /// What the publish that is under way does with it.
  enum class Plan : std::uint8_t { skip, push, lose };

  /// What `transaction` is while the frames of that time are held back, and afterwards.
  static constexpr std::uint64_t held(std::uint64_t time_ns) noexcept { return time_ns << 1; }
  static constexpr std::uint64_t released(std::uint64_t time_ns) noexcept {
    return held(time_ns) + 1;
  }

  // For every publish.
  Word count;
  std::uint64_t limit;    // No member's queue is over its depth until `count` passes this.
  std::atomic<Ref> tail;  // Where the next frame goes.
  Ref end;                // Of the room for frames in this term, which leaves a line for a jump.
  Word value_bytes;       // The footprints of all the large values that it has carried.
  std::uint64_t value_limit;  // As `limit`, for `value_bytes` under back-pressure.
  std::uint64_t quota_refused_ns;
  Word staged_count;  // What `count` is to be. It is ahead only while a whole frame is unmarked.
  std::uint32_t least_depth;
  Plan plan;
  bool has_failed_filter;

  // Seldom written.
  alignas(64) HalfWord attention;  // Raised by a member, for the writer to look at its position.
  std::atomic<Ref> term;
  std::atomic<Ref> loose_term;  // One that is on its way into the ring, or out of it.
  Word ring_bytes;
  Word largest_value_bytes;
  Word value_quota;  // The most that its large values may keep alive.
  Word transaction;  // Only rises.
  Ref next_held;     // In a channel's first queue: the next channel of that transaction.
};
LATCHBUS_PIN_LAYOUT(Queue, 128);

/// One member's place in a queue.
///
///            a frame comes          the member looks         long idle, or going to sleep
///   parked ----------------> ringing ----------------> active ----------------> parking
///      ^                                                  ^--- a frame comes ------|
///      '------------------------- the member has looked once more -----------------'
///
/// While it is parked or ringing the member does not touch it, so it may be freed.
struct alignas(64) Position {
  enum Phase : std::uint8_t { kParked, kRinging, kActive, kParking };

  /// Salted by its place and its member, so that it is no other data's once it has been freed.
  static std::uint64_t state_for(const Header& header, Ref ref, Member member,
                                 Phase phase) noexcept {
    const auto name = std::bit_cast<std::uint64_t>(member);
    return scramble(scramble(header.identity.random + name) + ref) << 2 | phase;
  }
  static Phase phase_of(std::uint64_t state) noexcept { return static_cast<Phase>(state & 3); }
  /// Its channel is about to be freed.
  [[nodiscard]] bool is_evicted() const noexcept { return state.load() == 0; }
  [[nodiscard]] bool change(std::uint64_t from, Phase to) noexcept {
    return replace_if(state, from, from >> 2 << 2 | to);
  }

  Word state;
  std::atomic<Member> member;
  std::atomic<Ref> next_ringing;  // Written by the writer.
  HalfWord is_lapped;  // Set by the writer when the queue is over its depth. The member clears it.
  // Written by the member.
  Word taken;
  Word taken_bytes;       // What `Queue::value_bytes` was at the last large value that it took.
  std::atomic<Ref> term;  // A hazard pointer: the writer does not overwrite it.

  // The member's alone, once the channel is made.
  alignas(64) std::uint64_t channel_id;
  std::uint64_t next_mark;
  Ref channel;
  Ref queue;
  Ref frame;            // 0 until it first looks.
  std::uint32_t index;  // In a batch.
  Ref next_active;
  std::uint32_t idleness;
  ParticipantId author;
  std::uint64_t transaction_seen;  // A copy of the queue's `transaction`.
};
LATCHBUS_PIN_LAYOUT(Position, 128);

/// Fixed when it is made, but for its phase.
struct alignas(64) Channel {
  enum Phase : std::uint8_t {
    kOpen = 0,
    kClosing = 1,  ///< Its writer starts no more publishes in it.
    kClosed = 2,   ///< And has finished the last.
  };

  [[nodiscard]] std::uint64_t id() const noexcept { return state.load(kRelaxed) >> 2 << 2; }
  [[nodiscard]] Phase phase() const noexcept { return static_cast<Phase>(state.load() & 3); }

  Word state;  // A random-looking id, and its phase.
  Word fan_out_id;
  std::atomic<Ref> fan_out;
  std::atomic<ParticipantId> owner;
  HalfWord writer_slot;
  HalfWord thread;  // Its number in the owner's process.
  HalfWord queue_count;
  HalfWord position_count;
  HalfWord is_lossless;  // It is for publishes under back-pressure, and never drops a frame.
};
LATCHBUS_PIN_LAYOUT(Channel, 64);

/// A channel and its parts. To a third party it may be freed at any time: what that then reads is
/// garbage, but within the bus.
class ChannelView {
 public:
  static constexpr std::size_t bytes_for(std::size_t queues, std::size_t positions) noexcept {
    return sizeof(Channel) + queues * sizeof(Queue) + positions * sizeof(Position);
  }

  ChannelView() noexcept = default;
  /// For its writer, who trusts it.
  ChannelView(const Segment& segment, Ref ref) noexcept
      : channel_(segment.at<Channel>(ref)),
        ref_(ref),
        queue_count_(channel_->queue_count.load(kRelaxed)),
        position_count_(channel_->position_count.load(kRelaxed)) {}
  /// None unless the block is a channel that has room for its parts.
  static ChannelView in(const Segment& segment, const Block& block) noexcept {
    if (!block || block.state() != Role::channel) return {};
    const ChannelView view(segment, block.ref());
    const std::size_t bytes = bytes_for(view.queue_count_, view.position_count_);
    const bool fits = view.queue_count_ - 1 <= view.position_count_ && bytes <= block.capacity();
    return fits && segment.contains(block.ref(), bytes) ? view : ChannelView();
  }
  static ChannelView find(const Segment& segment, const Heap& heap, Ref ref) noexcept {
    return segment.contains(ref, sizeof(Channel)) ? in(segment, heap.locate(ref)) : ChannelView();
  }

  explicit operator bool() const noexcept { return channel_ != nullptr; }
  Channel* operator->() const noexcept { return channel_; }
  [[nodiscard]] Ref ref() const noexcept { return ref_; }
  /// The state of its terms' blocks.
  [[nodiscard]] BlockState as_parent() const noexcept { return {Role::term, ref_}; }

  /// The first is shared by all the members that have no filter.
  [[nodiscard]] std::span<Queue> queues() const noexcept {
    return {reinterpret_cast<Queue*>(channel_ + 1), queue_count_};
  }
  [[nodiscard]] std::span<Position> positions() const noexcept {
    return {reinterpret_cast<Position*>(queues().data() + queue_count_), position_count_};
  }
  [[nodiscard]] std::span<Position> positions_in(const Queue& queue) const noexcept {
    const auto index = static_cast<std::size_t>(&queue - queues().data());
    const std::size_t sharers = position_count_ - (queue_count_ - 1);
    return index == 0 ? positions().first(sharers) : positions().subspan(sharers + index - 1, 1);
  }

 private:
  Channel* channel_ = nullptr;
  Ref ref_ = 0;
  std::uint32_t queue_count_ = 0;
  std::uint32_t position_count_ = 0;
};

/// Calls `visit(view)` on each channel of the bus. It takes no lock.
template <class Visit>
void for_each_channel(const Segment& segment, const Heap& heap, Visit&& visit) {
  heap.for_each_listed(kListsChannels, [&](const Block& block, BlockState /*state*/) {
    if (const ChannelView view = ChannelView::in(segment, block)) visit(view);
  });
}

/// For a queue whose writer is dead. Null if its newest term has no frame.
inline const Frame* last_frame_of(const Segment& segment, const Queue& queue) noexcept {
  Ref ref = queue.term.load();
  if (!segment.contains(ref, sizeof(Term))) return nullptr;
  std::uint64_t number = segment.at<Term>(ref)->first.load();
  const Frame* last = nullptr;
  for (ref = first_frame_in(ref); number < queue.count.load(); number += last->shape.count) {
    if (!segment.contains(ref, sizeof(Frame))) return nullptr;
    last = segment.at<Frame>(ref);
    if (!segment.contains(ref, last->shape.frame_bytes())) return nullptr;
    ref += static_cast<Ref>(last->shape.frame_bytes() / kRefBytes);
  }
  return last;
}

/// Calls `visit(ref, term)` on each term of a queue, from the newest, until it returns false. False
/// too if the ring leaves the bus or does not close.
template <class Visit>
bool for_each_term(const Segment& segment, const Queue& queue, Visit&& visit) {
  const Ref start = queue.term.load();  // [ring]
  std::size_t bytes = 0;
  for (Ref ref = start; ref != 0 && (bytes == 0 || ref != start);) {
    if (!segment.contains(ref, sizeof(Term))) return false;
    Term& term = *segment.at<Term>(ref);
    bytes += std::max<std::size_t>(term.bytes.load(kRelaxed), 1024);
    if (bytes > 2 * segment.capacity() || !visit(ref, term)) return false;
    ref = term.next.load();  // [ring]
    if (ref == 0) return false;
  }
  return true;
}

}  // namespace latchbus::detail
