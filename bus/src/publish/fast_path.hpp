// The usual publish, with all its look-ups remembered from the one before.
//
// `commit` teaches a publisher's fast path the way when the key is plain and no subscriber has a
// filter. The fast path then takes the same steps, so the same repair serves if its writer dies.
// Under the key's lock it confirms what it remembers; if anything has changed it does nothing, and
// the publisher goes the long way.
//
// It also publishes a run of small values as one frame, with one commit, of the last. A run's
// length is odd, so that its commit uses the key's spare slot.
//
// In a flood an exclusive publisher keeps the lock, and leaves out the fence: see
// channel/biases.hpp.
#pragma once

#include <array>

#include "keys/stamps.hpp"
#include "publish/push.hpp"
#include "publish/repeater.hpp"

namespace latchbus::detail {

class FastPath final : public CommitObserver {
 public:
  FastPath(Context& bus, Recycler& recycler, const PublisherOptions& options) noexcept
      : bus_(bus),
        recycler_(recycler),
        is_lossless_(options.backpressure),
        defers_wakes_(options.defer_wakes) {}

  void allow_bias() noexcept { may_bias_ = true; }
  /// Before its publisher goes the long way or closes, so that the lock can be had with no barrier.
  void give_up_bias() noexcept {
    repeater_.stop();
    if (bias_ != nullptr) Biases::give_up(*std::exchange(bias_, nullptr), bias_state_);
  }

  /// Learns the way.
  void on_commit(Writer& writer, const Key& key, const Push& push,
                 bool key_is_plain) noexcept override;

  /// Whether it is worth trying. Taking a line from a subscriber that polls it is the longest step
  /// of a publish, so this begins it, and the rest of the work hides behind it.
  [[nodiscard]] bool begin() const noexcept {
    if (thread_->load(kRelaxed) != this_thread() || bus_.usability() != Status::done) return false;
    appender_.prefetch_tail();
    return true;
  }

  /// After `begin`. Publishes the start of a run, and returns how many that was. A single
  /// `embedded` value comes with zeroes up to 32 bytes if `IsPadded`.
  template <Form Shape, bool IsPadded = false>
  std::size_t publish(const Run& run) noexcept {
    if (bias_ != nullptr) [[likely]] {
      const bool suits = Shape == bias_form_ && run.size <= bias_bytes_;
      return suits ? append<Shape, IsPadded, true>(run, {}) : 0;
    }
    if constexpr (Shape == Form::embedded) return append<Shape, IsPadded, false>(run, {});
    const Block block = recycler_.allocate(bus_.cache.heap, sizeof(ValueHeader) + run.size);
    const std::size_t count = block ? append<Shape, IsPadded, false>(run, block) : 0;
    if (block && count == 0) bus_.cache.heap.free(block);
    return count;
  }
  /// One small value, with no need of `begin`. Returns its number, or 0.
  template <Form Shape, bool IsPadded = false>
  Seq publish_one(const std::byte* bytes, std::size_t size) noexcept {
    if (!repeater_.suits(size)) [[unlikely]]
      return begin_and_publish<Shape, IsPadded>(bytes, size);
    Seq seq = 0;
    const Repeater::Outcome outcome = repeater_.publish<Shape, IsPadded>(bytes, size, seq);
    if (outcome == Repeater::Outcome::declined) [[unlikely]]
      return begin_and_publish<Shape, IsPadded>(bytes, repeater_.size());
    if (outcome == Repeater::Outcome::needs_follow_up) [[unlikely]]
      return follow_up_repeat(bytes, seq);
    return seq;
  }
  /// After `begin`, one value in a block that this participant has taken and filled.
  template <Form Shape>
  bool publish_loan(const Run& run, const Block& block) noexcept {
    publishes_to_bias_ = kPublishesForBias;  // A bias has blocks of its own.
    return bias_ == nullptr && append<Shape, false, false>(run, block) != 0;
  }

  /// After `begin`, one small value of a key that goes to disk. See logged_path.hpp.
  template <Form Shape, class Logs>
  bool publish_logged(const Run& run, Logs& logs) noexcept {
    if constexpr (Shape == Form::embedded) return append<Shape, false, false>(run, {}, logs) != 0;
    const Block block = recycler_.allocate(bus_.cache.heap, sizeof(ValueHeader) + run.size);
    const bool is_published = block && append<Shape, false, false>(run, block, logs) != 0;
    if (block && !is_published) bus_.cache.heap.free(block);
    return is_published;
  }

  /// For a publisher that may wait, before it goes the long way. Each look at a queue that is
  /// nearly full takes a cache line from its subscriber and slows it, so looks are best spaced out.
  /// Returns whether the queue was all that held it back.
  bool let_queue_drain() noexcept;

  /// The number of the last value that it published.
  [[nodiscard]] Seq last_seq() const noexcept { return last_seq_; }

 private:
  /// These bound the time for which a run has the lock.
  static constexpr std::size_t kLongestRun = 127;
  static constexpr std::size_t kMostRunBytes = 8192;
  /// A bias costs whoever revokes it a system call, so it takes this many publishes to earn.
  static constexpr std::uint32_t kPublishesForBias = 1024;
  static constexpr ThreadNumbers::Holder kNoThread = nullptr;

  /// Stands for the logs of a key that goes to none.
  struct Unlogged {
    static constexpr bool kGoesToDisk = false;
    static bool reserve() noexcept { return true; }
    static void append(Seq /*seq*/, std::uint64_t /*time_ns*/) noexcept {}
    static void unlock() noexcept {}
  };

  /// The fields of a cell from `fan_out` to `history`.
  using Settings = std::array<std::uint64_t, 2>;

  template <Form Shape, bool IsPadded>
  [[gnu::noinline, gnu::flatten]] Seq begin_and_publish(const std::byte* bytes,
                                                        std::size_t size) noexcept {
    if (!begin() || publish<Shape, IsPadded>({bytes, size}) == 0) return 0;
    return last_seq_;
  }

  /// After a biased publish of one value. Both of the key's slots then describe such a value, so
  /// the next need write only its time and its bytes.
  void prepare_to_repeat(Seq seq, const Version& last, const Run& run) noexcept {
    Version& next = key_.spare_for(seq + 1);
    next.describe(description_, run.size, last.form);
    if (last.form == Form::copied) {
      next.place_in(bias_blocks_[(seq + 1) % 2], run.size, sizeof(ValueHeader) + bias_bytes_);
    }
    repeater_ = {*writer_,    key_,         appender_, *bias_,
                 bias_state_, settings_[0], run.size,  bias_blocks_};
  }

  template <Form Shape, bool IsPadded, bool IsBiased, class Logs = Unlogged>
  std::size_t append(Run run, const Block& block, Logs&& logs = {}) noexcept {
    // Stores queue up behind those that wait for a subscriber's lines, so what counts here is how
    // few there are. Nothing is built on the stack, and what is rare is out of line.
    const Key& key = key_;
    Writer& writer = *writer_;
    const std::uint64_t now = writer.clock.now();
    writer.enter(key, channel_.ref());
    if (IsBiased ? !is_still_biased() : !key.pass_lock(0, self_)) [[unlikely]] {
      writer.leave();
      return 0;
    }
    const Seq before = key.seq();
    const Version& replaced = key.cell().versions[before % 2];
    // Nobody can have erased a key whose lock we kept.
    const bool is_unchanged = has_same_settings<std::remove_cvref_t<Logs>::kGoesToDisk>(key) &&
                              fan_out_.has_its_id() && (IsBiased || replaced.present());
    if (!is_unchanged) [[unlikely]]
      thread_ = &kNoThread;
    if (!is_unchanged || !reserve<Shape>(run, block, now, IsBiased) || !logs.reserve())
        [[unlikely]] {
      if constexpr (!IsBiased) key.unlock();
      writer.leave();
      return 0;
    }

    if constexpr (IsBiased) repeater_.stop();
    if constexpr (Shape == Form::held) prefetch_for_recycling(replaced);
    const Seq seq = last_seq_ = before + run.count;
    const std::uint64_t time_ns =
        writer.take_times(now, replaced.time_ns, run.count) + run.count - 1;
    const Version& last = stage_last<Shape, IsPadded, IsBiased>(seq, time_ns, run, block);
    // A copy, which no store to the bus can make the compiler load again.
    const Appender appender = appender_;
    if (appender) [[likely]] {
      const Appender::Staged staged = appender.at_tail(run.count, frame_bytes_for<Shape>(run));
      appender.fetch_ahead(staged, frame_bytes_for<Shape>(run));
      appender.stage(staged, Appender::shape_of(key.number(), Shape, run), seq, Shape, last,
                     IsPadded ? Run{run.first, Version::kEmbeddedBytes} : run);
      logs.append(seq, time_ns);
      key.commit(seq);
      logs.unlock();
      appender.publish(staged);
    } else {
      logs.append(seq, time_ns);
      key.commit(seq);
      logs.unlock();
    }

    if constexpr (IsBiased) {
      if (appender && run.count == 1 && writer.clock.uses_cycles())
        prepare_to_repeat(seq, last, run);
      // [bias] Whoever joins revokes it, so there is no need to look at the fan-out again.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!is_still_biased() || (appender && appender.needs_attention())) [[unlikely]]
        return follow_up_biased(run.first, run.size, run.count);
    } else {
      fence_and_retire<Shape>(replaced, block);
      if (!is_stamped(bus_.header(), *stamp_)) [[unlikely]]
        stamp_change(key_);
      if (has_news(key, appender) || --publishes_to_bias_ == 0) [[unlikely]]
        return follow_up(run.first, run.size, run.count);
      key.unlock();
    }
    writer.leave();
    return run.count;
  }

  /// `Recycler::prepare` is about to read these. Were it to wait for them then, it would take the
  /// position from a subscriber that is in the middle of receiving the new value.
  void prefetch_for_recycling(const Version& replaced) const noexcept {
    if (!channel_ || replaced.block() == 0) return;
    prefetch_for_writing(bus_.cache.segment.at<ValueHeader>(replaced.block()));
    prefetch_for_reading(channel_.positions().data());
  }
  /// The block that it linked last needs no looking up, and shares the publish's fence.
  template <Form Shape>
  void fence_and_retire(const Version& replaced, const Block& block) noexcept {
    // A handle that has gone stale shows no such state.
    const bool is_known = Shape == Form::copied && linked_ && replaced.block() == linked_.ref() &&
                          replaced.form == Form::copied && linked_.state() == key_.as_parent();
    if (is_known) linked_.set(Role::idle);
    full_fence();  // [epoch] [fan-out] [attention] [hazard] [offer]
    if (is_known) [[likely]] {
      bus_.cache.heap.offer_retired(linked_);
      recycler_.remember(linked_);
    } else if (replaced.block() != 0) {
      recycler_.retire(bus_.cache.heap, replaced);
    }
    if constexpr (Shape == Form::copied) linked_ = block;
  }

  template <Form Shape>
  static std::size_t frame_bytes_for(const Run& run) noexcept {
    const bool is_one_line = Shape != Form::copied && run.count == 1;
    return is_one_line ? 64 : round_up(sizeof(Frame) + run.size * run.count, 64);
  }

  /// Shortens the run to what goes in now. False if nothing does.
  template <Form Shape>
  bool reserve(Run& run, const Block& block, std::uint64_t now, bool is_biased) noexcept {
    // With no frame, a run would die with its writer, and be lost to anyone who had just joined.
    const std::size_t longest = is_lossless_ && !appender_ ? 1 : kLongestRun;
    if (run.count > 1) run.count = std::min({run.count, longest, kMostRunBytes / run.size});
    if (appender_ && !appender_.is_known_to_fit(run.count) && is_lossless_) [[unlikely]] {
      const std::size_t room = room_when_crowded(run.count);
      if (room == 0) return false;
      if (run.count > 1) run.count = room;
    }
    run.count -= 1 - run.count % 2;
    if (!appender_) return true;
    if (Shape == Form::held && appender_.admit_value(block.capacity())) return false;
    return !appender_.make_room(frame_bytes_for<Shape>(run), now, is_biased);
  }

  /// Puts the run's last value in the key's spare slot.
  template <Form Shape, bool IsPadded, bool IsBiased>
  const Version& stage_last(Seq seq, std::uint64_t time_ns, const Run& run,
                            const Block& block) const noexcept {
    Version& last = key_.spare_for(seq);
    last.time_ns = time_ns;
    last.describe(description_, run.size, Shape);
    const std::byte* const bytes = run.first + (run.count - 1) * run.size;
    if constexpr (Shape == Form::embedded) {
      if constexpr (IsPadded) {
        std::memcpy(&last.data, bytes, sizeof last.data);
      } else {
        last.embed(bytes, run.size);
      }
      return last;
    }
    if constexpr (Shape == Form::held) last.data = {};  // All of it goes into a frame.
    const Ref ref = IsBiased ? bias_blocks_[seq % 2] : block.ref();
    last.place_in(ref, run.size, IsBiased ? sizeof(ValueHeader) + bias_bytes_ : block.capacity());
    ValueHeader& header = *bus_.cache.segment.at<ValueHeader>(ref);
    if (Shape == Form::copied && (IsBiased || bytes != header.bytes()))
      header.fill(bytes, run.size, 0);
    if constexpr (IsBiased) {
      header.seq.store(seq, kRelaxed);
    } else {
      key_.adopt(block, seq, last);
    }
    return last;
  }

  static Settings settings_of(const Key& key) noexcept {
    static_assert(offsetof(KeyCell, versions) - offsetof(KeyCell, fan_out) == sizeof(Settings));
    Settings words;
    load_words(words.data(), &key.cell().fan_out, sizeof words);
    return words;
  }
  template <bool GoesToDisk = false>
  [[nodiscard]] bool has_same_settings(const Key& key) const noexcept {
    const Settings now = settings_of(key);
    return now[0] == settings_[0] && now[1] == settings_[1] &&
           channel_state_->load() == channel_id_ &&
           (route_->load() != 0) == GoesToDisk;  // [closing] [route]
  }
  [[nodiscard]] bool is_still_biased() const noexcept {
    return bias_->state.load(kRelaxed) == bias_state_;  // [bias]
  }
  [[nodiscard]] bool has_news(const Key& key, const Appender& appender) const noexcept {
    return !fan_out_.is_current(key) || (appender && appender.needs_attention());
  }

  [[nodiscard]] std::size_t room_when_crowded(std::size_t wanted) noexcept;
  Seq follow_up_repeat(const std::byte* bytes, Seq seq) noexcept;
  // These finish the publish, and return the run's length.
  std::size_t follow_up(const std::byte* first, std::size_t size, std::size_t count) noexcept;
  std::size_t follow_up_biased(const std::byte* first, std::size_t size,
                               std::size_t count) noexcept;
  /// Under the key's lock. If true, the bias has the lock in its place.
  bool try_to_bias() noexcept;

  const ThreadNumbers::Holder* thread_ = &kNoThread;  // The one that knows the way.
  Context& bus_;
  Writer* writer_ = nullptr;
  Key key_;
  Settings settings_{};
  FanOutView fan_out_;
  ChannelView channel_;
  Appender appender_;
  const Word* channel_state_ = nullptr;  // With no channel, some other word that is always 0.
  std::uint64_t channel_id_ = 0;
  const Word* stamp_ = nullptr;
  const std::atomic<std::uint8_t>* route_ = nullptr;
  Recycler& recycler_;
  Block linked_;  // Of the last `copied` value that it published with no bias.
  Seq last_seq_ = 0;
  ParticipantId self_ = 0;
  std::uint64_t description_ = 0;  // What all its versions have in common.
  bool is_lossless_;
  bool defers_wakes_;
  bool is_held_back_ = false;

  bool may_bias_ = false;
  std::uint32_t publishes_to_bias_ = 0;
  std::uint64_t counting_since_ns_ = 0;
  Repeater repeater_;
  Bias* bias_ = nullptr;
  std::uint64_t bias_state_ = 0;
  Form bias_form_ = Form::absent;
  std::size_t bias_bytes_ = 0;        // The largest value that it has room for.
  std::array<Ref, 2> bias_blocks_{};  // By the slot of the key that names each.
};

}  // namespace latchbus::detail
