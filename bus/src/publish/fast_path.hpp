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
#include "publish/held_bias.hpp"
#include "publish/push.hpp"

namespace latchbus::detail {

class FastPath final : public CommitObserver {
 public:
  FastPath(Context& bus, Recycler& recycler, const PublisherOptions& options) noexcept
      : bus_(bus),
        recycler_(recycler),
        is_lossless_(options.backpressure),
        defers_wakes_(options.defer_wakes) {}

  void allow_bias() noexcept { bias_.allow(); }
  /// Before its publisher goes the long way or closes.
  void give_up_bias() noexcept { bias_.give_up(); }

  /// Learns the way.
  void on_commit(Writer& writer, const Key& key, const Push& push,
                 bool key_is_plain) noexcept override;

  /// Whether it is worth trying. Taking a line from a subscriber that polls it is the longest step
  /// of a publish, so this begins it, and the rest of the work hides behind it.
  [[nodiscard]] bool begin() const noexcept {
    if (!is_own_thread() || bus_.usability() != Status::done) return false;
    appender_.prefetch_tail();
    return true;
  }

  // Each of these returns the number of the last value that it published, or 0.

  /// After `begin`. Publishes the start of a run, and shortens it to that. A single `embedded`
  /// value comes with zeroes up to 32 bytes if `IsPadded`.
  template <Form Shape, bool IsPadded = false>
  Seq publish(Run& run) noexcept {
    if (!bias_) return publish_locked<Shape, IsPadded>(run, Unlogged());
    return bias_.suits(Shape, run.size) ? append<Shape, IsPadded, Way::biased>(run, {}) : 0;
  }
  /// One small value, with no need of `begin`.
  template <Form Shape, bool IsPadded = false>
  Seq publish_one(const std::byte* bytes, std::size_t size) noexcept {
    if (size != bias_.repeated_size() || !is_own_thread()) [[unlikely]]
      return begin_and_publish<Shape, IsPadded>(bytes, size);
    Run run{bytes, size};
    const Seq seq = append<Shape, IsPadded, Way::repeated>(run, {});
    return seq != 0 ? seq : begin_and_publish<Shape, IsPadded>(bytes, bias_.repeated_size());
  }
  /// After `begin`, one value in a block that this participant has taken and filled.
  template <Form Shape>
  Seq publish_loan(Run run, const Block& block) noexcept {
    bias_.restart_count();  // A bias has blocks of its own.
    return bias_ ? 0 : append<Shape, false, Way::locked>(run, block);
  }
  /// After `begin`, and with no bias. For `logs`, see logged_path.hpp.
  template <Form Shape, bool IsPadded = false, class Logs>
  Seq publish_locked(Run& run, Logs&& logs) noexcept {
    if constexpr (Shape == Form::embedded)
      return append<Shape, IsPadded, Way::locked>(run, {}, logs);
    const Block block = recycler_.allocate(bus_.cache.heap, sizeof(ValueHeader) + run.size);
    const Seq seq = block ? append<Shape, IsPadded, Way::locked>(run, block, logs) : 0;
    if (block && seq == 0) bus_.cache.heap.free(block);
    return seq;
  }

  /// For a publisher that may wait, before it goes the long way. Each look at a queue that is
  /// nearly full takes a cache line from its subscriber and slows it, so looks are best spaced out.
  /// Returns whether the queue was all that held it back.
  bool let_queue_drain() noexcept;

 private:
  /// These bound the time for which a run has the lock.
  static constexpr std::size_t kLongestRun = 127;
  static constexpr std::size_t kMostRunBytes = 8192;
  static constexpr ThreadNumbers::Holder kNoThread = nullptr;

  enum class Way : std::uint8_t {
    locked,
    biased,
    /// Biased, for one value of the same size as the last. A flood is bound by the stores of each
    /// publish, and a call would have it save registers. So it leaves the key's slots as they are
    /// described, and gives up where the others would read the real clock or make room. The key has
    /// subscribers.
    repeated,
  };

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
    Run run{bytes, size};
    return begin() ? publish<Shape, IsPadded>(run) : 0;
  }

  template <Form Shape, bool IsPadded, Way How, class Logs = Unlogged>
  Seq append(Run& run, const Block& block, Logs&& logs = {}) noexcept {
    // Stores queue up behind those that wait for a subscriber's lines, so what counts here is how
    // few there are. Nothing is built on the stack, and what is rare is out of line.
    constexpr bool kIsBiased = How != Way::locked;
    const Key& key = key_;
    std::uint64_t now = 0;
    if constexpr (How == Way::repeated) {
      if (!writer_->clock.extrapolate(now)) [[unlikely]]  // [fork]
        return 0;
      now = slot_->take_times(now, 0, 1);  // The key's last time is this thread's too.
    } else {
      now = writer_->clock.now();
    }
    slot_->enter(key.number(), channel_.ref());
    if (kIsBiased ? !bias_.is_unrevoked() : !key.pass_lock(0, self_)) [[unlikely]] {
      slot_->leave();
      return 0;
    }
    Appender::Staged staged{};
    if (!confirm_way<How, std::remove_cvref_t<Logs>::kGoesToDisk>() ||
        !reserve<Shape, How>(run, block, now, staged) || !logs.reserve()) [[unlikely]] {
      if constexpr (!kIsBiased) key.unlock();
      slot_->leave();
      return 0;
    }

    const bool has_frame = How == Way::repeated || staged;
    const Seq before = key.seq();
    const Version& replaced = key.cell().versions[before % 2];
    if constexpr (Shape == Form::held) prefetch_for_recycling(replaced);
    const Seq seq = before + run.count;
    const std::uint64_t first_ns =
        How == Way::repeated ? now : slot_->take_times(now, replaced.time_ns, run.count);
    const std::uint64_t last_ns = first_ns + run.count - 1;
    stage_values<Shape, IsPadded, How>(seq, last_ns, run, block, has_frame ? &staged : nullptr);
    if (has_frame) [[likely]] {
      Appender::describe(staged,
                         How == Way::repeated ? bias_.repeated_shape() : shape_of<Shape>(run),
                         Frame::pack(before + 1, 0) | type_, first_ns);
    }
    logs.append(seq, last_ns);
    key.commit(seq);
    logs.unlock();
    if (has_frame) [[likely]]
      appender_.publish(staged);

    if constexpr (How == Way::biased) prepare_to_repeat<Shape>(seq + 1, run.size);
    if constexpr (kIsBiased) {
      // [bias] Whoever joins revokes it, so there is no need to look at the fan-out again.
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!bias_.is_unrevoked() || needs_attention<How>(staged)) [[unlikely]]
        return published(follow_up_biased(
            run.first, How == Way::repeated ? bias_.repeated_size() : run.size, run.count, seq));
    } else {
      fence_and_retire<Shape>(replaced, block);
      if (!is_stamped(bus_.header(), *stamp_)) [[unlikely]]
        stamp_change(key_);
      if (!fan_out_.is_current(key) || needs_attention<How>(staged) || bias_.count_publish())
          [[unlikely]]
        return follow_up(run.first, run.size, run.count, seq);
      key.unlock();
    }
    slot_->leave();
    return published(seq);
  }
  /// Lets the compiler jump to a follow-up, where it would otherwise call it and test the result.
  static Seq published(Seq seq) noexcept {
    if (seq == 0) __builtin_unreachable();
    return seq;
  }

  /// Has the key's spare slot describe a value like the last.
  template <Form Shape>
  void prepare_to_repeat(Seq next, std::size_t size) noexcept {
    if (!appender_ || !writer_->clock.uses_cycles()) return;
    describe<Shape, Way::biased>(key_.spare_for(next), next, size, {});
    bias_.repeat(size, shape_of<Shape>({nullptr, size}));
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

  template <Form Shape>
  [[nodiscard]] Frame::Shape shape_of(const Run& run) const noexcept {
    return Appender::shape_of(key_.number(), Shape, run);
  }

  /// Finds the frame's place, if the key has subscribers. False if nothing goes in now.
  template <Form Shape, Way How>
  bool reserve(Run& run, const Block& block, std::uint64_t now, Appender::Staged& staged) noexcept {
    if constexpr (How != Way::repeated) {
      if (!make_room<Shape, How>(run, block, now)) return false;
      if (!appender_) return true;
    }
    staged = appender_.at_tail(run.count, frame_bytes_for<Shape>(run));
    if (How == Way::repeated && !Appender::plainly_fits(staged)) return false;
    Appender::fetch_ahead(staged, frame_bytes_for<Shape>(run));
    return true;
  }
  /// Shortens the run to what goes in now.
  template <Form Shape, Way How>
  bool make_room(Run& run, const Block& block, std::uint64_t now) noexcept {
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
    return !appender_.make_room(frame_bytes_for<Shape>(run), now, How != Way::locked);
  }

  template <Form Shape, Way How>
  void describe(Version& version, Seq seq, std::size_t size, const Block& block) const noexcept {
    version.describe(description_, size, Shape);
    if constexpr (Shape == Form::held) version.data = {};  // All of it goes into a frame.
    if constexpr (Shape == Form::embedded) return;
    if constexpr (How == Way::locked) return version.place_in(block.ref(), size, block.capacity());
    bias_.place(version, seq, size);
  }
  /// Puts the run's last value in the key's spare slot, and all of it in its frame, if it has one.
  template <Form Shape, bool IsPadded, Way How>
  void stage_values(Seq seq, std::uint64_t time_ns, const Run& run, const Block& block,
                    const Appender::Staged* staged) const noexcept {
    std::atomic_thread_fence(kRelease);  // [overwrite] As in `Key::spare_for`.
    Version& last = *versions_[seq % 2];
    last.time_ns = time_ns;
    if constexpr (How != Way::repeated) describe<Shape, How>(last, seq, run.size, block);
    const std::byte* const bytes = run.first + (run.count - 1) * run.size;
    std::byte* own = nullptr;
    if constexpr (Shape == Form::embedded && IsPadded) {
      std::memcpy(&last.data, bytes, sizeof last.data);
    } else if constexpr (Shape == Form::embedded) {
      last.embed(bytes, run.size);
    } else {
      own = How == Way::locked ? adopt(block, seq, last) : bias_.take_block_for(seq);
    }
    // The frame comes first and by itself, so that the misses on its lines overlap.
    if (staged != nullptr) [[likely]]
      appender_.fill(*staged, Shape, last,
                     IsPadded ? Run{run.first, Version::kEmbeddedBytes} : run);
    if (Shape == Form::copied && bytes != own)  // A loan is there already.
      copy_bytes(own, bytes, run.size);
  }
  /// Returns the place of its bytes.
  [[nodiscard]] std::byte* adopt(const Block& block, Seq seq,
                                 const Version& version) const noexcept {
    ValueHeader& header = *bus_.cache.segment.at<ValueHeader>(block.ref());
    header.hash.store(0, kRelaxed);
    key_.adopt(block, seq, version);
    return header.bytes();
  }

  static std::uint64_t settings_of(const Key& key, std::size_t word) noexcept {
    static_assert(offsetof(KeyCell, versions) - offsetof(KeyCell, fan_out) == sizeof(Settings));
    std::uint64_t bits = 0;
    load_words(&bits, reinterpret_cast<const std::byte*>(&key.cell().fan_out) + word * sizeof bits,
               sizeof bits);
    return bits;
  }
  /// Under the key's lock: whether all that it remembers still holds. If not, it forgets the way.
  template <Way How, bool GoesToDisk>
  bool confirm_way() noexcept {
    bool is_same = settings_of(key_, 0) == settings_[0] &&
                   channel_state_->load() == channel_id_ &&  // [closing]
                   (route_->load() != 0) == GoesToDisk;      // [route]
    if constexpr (How == Way::repeated) {
      // It had no `begin`. But the bias would have been revoked if we had been taken for dead, or
      // if anyone had joined since the last publish.
      is_same = is_same && status_->load(kRelaxed) == BusStatus::open;
    } else {
      is_same = is_same && settings_of(key_, 1) == settings_[1] && fan_out_.has_its_id() &&
                key_.current().present();
    }
    if (!is_same) [[unlikely]]
      thread_ = &kNoThread;
    return is_same;
  }
  [[nodiscard]] bool is_own_thread() const noexcept {
    return thread_->load(kRelaxed) == this_thread();
  }
  template <Way How>
  [[nodiscard]] bool needs_attention(const Appender::Staged& staged) const noexcept {
    return How == Way::repeated ? Appender::is_called(*staged.queue)
                                : staged && appender_.needs_attention();
  }

  [[nodiscard]] std::size_t room_when_crowded(std::size_t wanted) noexcept;
  // These finish the publish of a run, and return `seq`.
  Seq follow_up(const std::byte* first, std::size_t size, std::size_t count, Seq seq) noexcept;
  Seq follow_up_biased(const std::byte* first, std::size_t size, std::size_t count,
                       Seq seq) noexcept;

  const ThreadNumbers::Holder* thread_ = &kNoThread;  // The one that knows the way.
  Context& bus_;
  Writer* writer_ = nullptr;
  WriterSlot* slot_ = nullptr;
  Key key_;
  std::array<Version*, 2> versions_{};
  Settings settings_{};
  FanOutView fan_out_;
  ChannelView channel_;
  Appender appender_;
  const Word* channel_state_ = nullptr;  // With no channel, some other word that is always 0.
  std::uint64_t channel_id_ = 0;
  const Word* stamp_ = nullptr;
  const std::atomic<std::uint8_t>* route_ = nullptr;
  const std::atomic<BusStatus>* status_ = &bus_.header().status;
  Recycler& recycler_;
  Block linked_;  // Of the last `copied` value that it published with no bias.
  ParticipantId self_ = 0;
  std::uint64_t type_ = 0;
  std::uint64_t description_ = 0;  // What all its versions have in common.
  bool is_lossless_;
  bool defers_wakes_;
  bool is_held_back_ = false;
  HeldBias bias_;
};

}  // namespace latchbus::detail
