// The writer's side of a queue. The caller has the lock of the key that it is publishing to.
//
// A publish makes room, stages its frame, commits the key, and only then marks the frame. So a
// subscriber never hears of a version before readers can have it, and if the writer dies after the
// commit, the frame is there for a repair to mark.
//
// [attention] A member changes its position, raises the queue's attention, fences, and looks for a
// frame. The writer marks a frame, fences, and looks at the attention. One of the two sees the
// other.
#pragma once

#include <cstring>

#include "channel/channel.hpp"
#include "channel/channels.hpp"

namespace latchbus::detail {

/// Values of one size for one key, end to end. They have consecutive numbers and times.
struct Run {
  const std::byte* first;
  std::size_t size;
  std::size_t count = 1;
};

/// Why a queue cannot take a frame.
struct Refusal {
  explicit operator bool() const noexcept { return is_refused; }

  bool is_refused = false;
  ParticipantId slowest = 0;  ///< The subscriber that is in the way, or 0 if the bus is full.
};

class Appender {
 public:
  /// What lines a writer starts to take, ahead of its tail.
  static constexpr std::size_t kFetchAheadBytes = 4096;

  Appender() noexcept = default;
  Appender(Channels& channels, const ChannelView& channel, Queue& queue) noexcept
      : channels_(&channels),
        base_(channels.cache.segment.at<std::byte>(0)),
        channel_(channel),
        queue_(&queue),
        id_(channel->id()) {}

  explicit operator bool() const noexcept { return queue_ != nullptr; }
  /// Its channel may have been freed.
  void prefetch_tail() const noexcept {
    if (queue_ != nullptr) prefetch_for_writing(&tail());
  }
  [[nodiscard]] Frame& tail() const noexcept { return frame_at(queue_->tail.load(kRelaxed)); }

  static Frame::Shape shape_of(KeyNumber key, Form form, const Run& run,
                               bool is_filtered = false) noexcept {
    const bool is_held = form == Form::held;
    const Frame::Kind kind = form != Form::absent ? Frame::kValues : Frame::kErase;
    return Frame::Shape::of(key, is_held ? sizeof(Version::data) : run.size, run.count,
                            is_held ? Frame::kReference : kind, is_filtered);
  }

  // Before the commit.

  /// Under back-pressure: how many of that many messages every member's depth allows.
  [[nodiscard]] std::size_t room_for(std::size_t wanted) const noexcept {
    if (known_room() < wanted) [[unlikely]]
      renew_limit();
    return std::min(known_room(), wanted);
  }
  [[nodiscard]] bool is_known_to_fit(std::size_t count) const noexcept {
    return queue_->count.load(kRelaxed) + count <= queue_->limit;
  }
  /// Never more than the truth.
  [[nodiscard]] std::size_t known_room() const noexcept {
    return queue_->limit - std::min(queue_->limit, queue_->count.load(kRelaxed));
  }
  [[nodiscard]] bool is_nearly_full() const noexcept {
    return known_room() <= queue_->least_depth / 32;
  }
  /// The subscriber that has least room left.
  [[nodiscard]] ParticipantId slowest() const noexcept;
  /// For a value that stays in its own block. Only a lossless queue refuses.
  [[nodiscard]] Refusal admit_value(std::size_t footprint) const noexcept;

  /// Sees that a frame of that size fits at the tail. A ring grows further for a biased writer.
  [[nodiscard]] Refusal make_room(std::size_t frame_bytes, std::uint64_t now,
                                  bool is_biased = false) const noexcept {
    if (queue_->tail.load(kRelaxed) + frame_bytes / kRefBytes <= queue_->end) [[likely]]
      return {};
    return start_term(frame_bytes, now, is_biased);
  }

  /// Where a frame stands, and what publishing it makes of the queue.
  struct Staged {
    explicit operator bool() const noexcept { return queue != nullptr; }

    Queue* queue;
    Frame* frame;
    std::uint64_t end;  // Past the number of its last message.
    std::size_t count;
    Ref refs;  // Its size.
    Ref room;  // In its term, from where it starts.
  };
  /// For that many messages, in a frame of that size at the tail.
  [[nodiscard]] Staged at_tail(std::size_t count, std::size_t frame_bytes) const noexcept {
    Queue& queue = *queue_;
    const Ref tail = queue.tail.load(kRelaxed);
    return {&queue,
            &frame_at(tail),
            queue.count.load(kRelaxed) + count,
            count,
            static_cast<Ref>(frame_bytes / kRefBytes),
            queue.end - tail};
  }

  /// Whether it needs no new term, and no look at the members.
  [[nodiscard]] static bool plainly_fits(const Staged& staged) noexcept {
    if (staged.refs > staged.room) [[unlikely]]
      return false;
    return staged.end <= staged.queue->limit;
  }

  /// `seq` and `last` are of the run's last value. `withheld` is for a filtered frame.
  void stage(const Staged& staged, Frame::Shape shape, Seq seq, Form form, const Version& last,
             const Run& run, const Withheld* withheld = nullptr) const noexcept {
    const std::uint64_t seq_and_type = Frame::pack(seq + 1 - run.count, last.type);
    const std::uint64_t time_ns = last.time_ns + 1 - run.count;
    fill(staged, form, last, run);
    if (withheld != nullptr)
      staged.frame->last_word(shape) = std::bit_cast<std::uint64_t>(*withheld);
    describe(staged, shape, seq_and_type, time_ns);
  }
  /// The first half of `stage`.
  void fill(const Staged& staged, Form form, const Version& last, const Run& run) const noexcept {
    if (form != Form::held && (run.size >= Version::kEmbeddedBytes || run.count != 1)) {
      return fill(staged, run.first, run.size * run.count);
    }
    store_words(staged.frame->payload(), &last.data, sizeof last.data);
    if (form == Form::held) note_value(*staged.frame, last);
  }
  /// A subscriber polls the first line, and must not take it back while it is half written, so that
  /// line comes last.
  static void fill(const Staged& staged, const std::byte* from, std::size_t size) noexcept {
    constexpr std::size_t kInFirstLine = 64 - sizeof(Frame);
    std::byte* const to = staged.frame->payload();
    if (size < kInFirstLine) return static_cast<void>(std::memcpy(to, from, size));
    const std::size_t rest = std::max(size - kInFirstLine, kInFirstLine);
    if (size > kInFirstLine) copy_bytes(to + size - rest, from + size - rest, rest);
    std::memcpy(to, from, kInFirstLine);
  }
  /// The second half.
  static void describe(const Staged& staged, Frame::Shape shape, std::uint64_t seq_and_type,
                       std::uint64_t time_ns) noexcept {
    staged.frame->shape = shape;
    staged.frame->seq_and_type = seq_and_type;
    staged.frame->time_ns = time_ns;
    // Pairs with the load in `finish_for_the_dead`.
    staged.queue->staged_count.store(staged.end, kRelease);
  }
  /// Starts to take the lines that a frame of that size will need, some way ahead.
  static void fetch_ahead(const Staged& staged, std::size_t frame_bytes) noexcept {
    if (staged.refs + Ref{kFetchAheadBytes / kRefBytes} > staged.room) return;
    for (std::size_t line = 0; line < frame_bytes; line += 64) {
      prefetch_for_writing(reinterpret_cast<std::byte*>(staged.frame) + kFetchAheadBytes + line);
    }
  }

  // After the commit.

  void publish(const Staged& staged) const noexcept {
    // [ready] Pairs with the acquire in `Inbox::is_marked`: whoever sees the mark sees the frame.
    Queue& queue = *staged.queue;
    staged.frame->mark.store(id_ ^ (staged.end - staged.count), kRelease);
    queue.count.store(staged.end, kRelease);
    queue.tail.store(queue.tail.load(kRelaxed) + staged.refs, kRelease);
    touch_ahead(staged);
  }
  void publish_tail() const noexcept {
    const Frame::Shape shape = tail().shape;
    publish(at_tail(shape.count, shape.frame_bytes()));
  }
  /// For a dead writer's queue: publishes the frame of that version, if it was staged and is not.
  void finish_for_the_dead(KeyNumber key, Seq seq, std::uint64_t time_ns) const noexcept;

  // After the fence.

  [[nodiscard]] bool needs_attention() const noexcept {
    return is_called() || queue_->count.load(kRelaxed) > queue_->limit;
  }
  [[nodiscard]] bool is_called() const noexcept { return is_called(*queue_); }
  [[nodiscard]] static bool is_called(const Queue& queue) noexcept {
    return queue.attention.load() != 0;  // [attention]
  }
  /// Rings for the members that are parked, and tells those that are lapped.
  void attend(Wakeups& wakeups) const noexcept;

 private:
  static constexpr std::size_t kTouchedBytes = 512;

  /// On some processors a store still waits for a prefetched line that another core has read.
  /// Between one small frame and the next there are too many other stores for those misses to
  /// overlap, so every few frames it stores to the term's next few lines together. This comes after
  /// the mark, which would otherwise wait for them.
  static void touch_ahead(const Staged& staged) noexcept {
    const std::size_t frame_bytes = std::size_t{staged.refs} * kRefBytes;
    std::byte* const next = reinterpret_cast<std::byte*>(staged.frame) + frame_bytes;
    const bool is_due = frame_bytes <= kTouchedBytes / 2 &&
                        reinterpret_cast<std::uintptr_t>(next) % kTouchedBytes < frame_bytes;
    if (!is_due || staged.refs + Ref{kTouchedBytes / kRefBytes} > staged.room) [[likely]]
      return;
    // A line's last word, which `QueuedValues` does not use of an old frame.
    for (std::size_t end = 64; end <= kTouchedBytes; end += 64) zero_words(next + end - 8, 8);
  }

  /// The oldest message that some member has within its depth, and that one must not lose.
  struct Backlog {
    std::uint64_t wanted_from;
    std::uint64_t required_from;
    std::uint64_t deepest;
  };

  [[nodiscard]] Frame& frame_at(Ref ref) const noexcept {
    return *reinterpret_cast<Frame*>(base_ + std::size_t{ref} * kRefBytes);
  }
  [[nodiscard]] const Segment& segment() const noexcept { return channels_->cache.segment; }
  [[nodiscard]] bool is_lossless() const noexcept {
    return channel_->is_lossless.load(kRelaxed) != 0;
  }
  /// Calls `visit(position, slot)` on each member that is listening.
  template <class Visit>
  void for_each_member(Visit&& visit) const;

  void renew_limit() const noexcept;
  void note_value(Frame& frame, const Version& version) const noexcept;
  [[nodiscard]] Backlog backlog() const noexcept;
  [[nodiscard]] Refusal start_term(std::size_t frame_bytes, std::uint64_t now,
                                   bool is_biased) const noexcept;
  [[nodiscard]] Refusal choose_term(std::size_t frame_bytes, std::uint64_t now, bool is_biased,
                                    Ref& chosen) const noexcept;
  [[nodiscard]] bool is_being_read(Ref term) const noexcept;
  [[nodiscard]] Ref add_term_within_quota(std::size_t frame_bytes,
                                          std::uint64_t now) const noexcept;
  [[nodiscard]] std::size_t next_term_bytes(std::size_t frame_bytes) const noexcept;
  [[nodiscard]] Ref add_term(std::size_t bytes) const noexcept;

  Channels* channels_ = nullptr;
  std::byte* base_ = nullptr;
  ChannelView channel_;
  Queue* queue_ = nullptr;
  std::uint64_t id_ = 0;
};

}  // namespace latchbus::detail
