// The usual publish, with all its look-ups remembered from the one before.
//
// `commit` teaches a publisher's fast path the way when the key is plain and its subscribers are
// few and unfiltered. The fast path then commits in the same way, so the same repair serves if its
// writer dies. Under the key's lock it confirms what it remembers; if anything has changed it does
// nothing, and the publisher goes the long way.
//
// It also publishes a run of small values under one lock, with one commit, of the last. The others
// exist only in the queues. A run's length is odd, so that its commit uses the key's spare slot.
#pragma once

#include <array>
#include <span>

#include "channel/interests.hpp"
#include "keys/stamps.hpp"
#include "publish/draft.hpp"

namespace latchbus::detail {

/// Values of one size, end to end.
struct Messages {
  [[nodiscard]] const std::byte* at(std::size_t index) const noexcept {
    return first + index * stride;
  }

  const std::byte* first;
  std::size_t size;
  std::size_t count = 1;
  std::size_t stride = size;  ///< All of this may be read, and past `size` it is zero.
  bool is_batch = false;
};

class FastPath final : public CommitObserver {
 public:
  /// Bounds the time for which a run has the lock.
  static constexpr std::size_t kLongestRun = 127;

  FastPath(Context& bus, Recycler& recycler, const PublisherOptions& options) noexcept
      : bus_(bus),
        recycler_(recycler),
        backpressure_(options.backpressure),
        defers_wakes_(options.defer_wakes) {}

  /// Learns the way.
  void on_commit(Writer& writer, const Key& key, bool key_is_plain) noexcept override;

  /// Whether it is worth trying. Taking a line from a subscriber that polls it is the longest step
  /// of a publish, so this begins it, and the rest of the work hides behind it.
  [[nodiscard]] bool begin(Form form) const noexcept {
    prefetch_for_writing(next_entry_);
    if (form == Form::copied) prefetch_for_writing(next_entry_ + 64);
    return thread_->load(kRelaxed) == this_thread() && bus_.usability() == Status::done;
  }

  /// After `begin`. Publishes some of the messages, and returns how many. Unless they are
  /// `embedded` they need a block that this participant has taken, which is the key's if any were
  /// published. For a `held` value, which cannot be one of many, the caller fills it.
  template <Form Shape>
  std::size_t publish(const Messages& messages, const Block& block = {}) noexcept {
    // With a known number, the compiler can do away with the loops.
    if (outlet_count_ == 1) [[likely]]
      return publish_to<Shape>(std::span<Outlet, 1>(outlets_.data(), 1), messages, block);
    return publish_to<Shape>(outlets(), messages, block);
  }

  /// For a publisher that may wait, before it goes the long way. Each look at a queue that is
  /// nearly full takes a cache line from its subscriber and slows it, so looks are best spaced out.
  void let_queues_drain() noexcept {
    if (!std::exchange(is_held_back_, false)) return;
    for (const auto until = deadline_after(kDrainingTime); Clock::now() < until;) relax_cpu();
  }

  /// The number of the last message that `publish` took.
  [[nodiscard]] Seq last_seq() const noexcept { return last_seq_; }

 private:
  static constexpr Duration kDrainingTime = std::chrono::microseconds(4);
  static constexpr std::size_t kMaxOutlets = 8;
  static constexpr ThreadNumbers::Holder kNoThread = nullptr;
  static constexpr std::array<std::byte, 128> kNoEntry{};

  /// One subscriber, as it was when the way was learned.
  struct Outlet {
    SubscriberSlot* slot;
    std::uint64_t state;
    Interest* interest;
    LaneWriter lane;  // None for `Delivery::latest`.
    std::uint32_t flags;
    std::uint32_t index;
    std::uint32_t subscriber;
  };
  struct Plan {
    std::size_t count;
    std::uint32_t passed_over;  // A bit for each outlet whose queue does not take the run.
    bool asks_quota;            // Some of those may yet, if the quota allows.
  };
  /// The fields of a cell from `interests` to `wanted_history`.
  using Settings = std::array<std::uint64_t, 2>;

  template <Form Shape>
  std::size_t publish_to(const auto outlets, Messages messages, const Block& block) noexcept {
    // For one subscriber, the clock is read while a cache line travels. Otherwise this is quicker.
    constexpr bool kHasOneOutlet = decltype(outlets)::extent == 1;
    std::uint64_t now = kHasOneOutlet ? 0 : writer_->clock.now();
    // A copy, which no store to the bus can make the compiler load again.
    const Key key = key_;
    writer_->note(key);
    if (!key.pass_lock(0, self_)) [[unlikely]]
      return 0;
    Plan plan = plan_for<Shape>(outlets, messages.count, block);
    if constexpr (kHasOneOutlet) now = writer_->clock.now();
    const Seq replaced_seq = key.seq();
    const Version& replaced = key.current();
    if (!is_still_plain(key) || !replaced.present()) [[unlikely]]
      plan = forget();
    if (plan.count == 0) [[unlikely]] {
      key.unlock();
      return 0;
    }

    const std::size_t earlier = messages.count > 1 ? plan.count - 1 : 0;
    const Seq seq = last_seq_ = replaced_seq + 1 + earlier;
    const std::uint64_t first_time = writer_->take_times(now, replaced.time_ns, earlier + 1);
    const Version last = version_of<Shape>(messages, earlier, first_time, block);
    if constexpr (Shape == Form::copied) fill(block, messages.at(earlier), messages.size);
    if constexpr (Shape != Form::embedded) key.adopt(block, seq, last.time_ns, writer_->number);
    key.stage(seq, last);
    key.commit(seq);

    for (std::size_t place = 0; place < outlets.size(); ++place) {
      if ((plan.passed_over & bit(place)) != 0) [[unlikely]]
        continue;
      const LaneWriter lane = outlets[place].lane;
      const std::uint32_t interest = outlets[place].index;
      for (std::size_t index = 0; index < earlier; ++index) {
        lane.take_lines_ahead(Shape);
        lane.push<Shape>(interest, replaced_seq + 1 + index,
                         version_of<Shape>(messages, index, first_time, block), messages.at(index));
      }
      if constexpr (Shape == Form::held)
        header_of(block).note_queued_for(outlets[place].subscriber);
      if (messages.is_batch) lane.take_lines_ahead(Shape);
      lane.push<Shape>(interest, seq, last, messages.at(earlier));
      next_entry_ = reinterpret_cast<const std::byte*>(&lane.next_entry());
      // For vetting the last block. Any later, it would take the line just as the subscriber needs
      // it.
      if constexpr (Shape == Form::held) lane.catch_up();
    }

    full_fence();  // [epoch] [fan-out] [dirty] [sleep] [hazard]
    if (replaced.block() != 0) recycler_.retire(bus_.cache.heap, replaced);
    if (!is_stamped(bus_.header(), *stamp_)) [[unlikely]]
      stamp_change(key_);
    if (plan.passed_over != 0 && !plan.asks_quota) [[unlikely]]
      mark_dirty(plan.passed_over);
    bool is_done = !plan.asks_quota && !has_newcomer(key);
    for (const Outlet& outlet : outlets) is_done = is_done && !Waker::may_sleep(*outlet.slot);
    if (is_done) [[likely]] {
      key.unlock();
    } else {
      follow_up(messages.first, messages.stride, earlier + 1,
                plan.asks_quota ? plan.passed_over : 0);
    }
    if constexpr (Shape == Form::held) recycler_.prepare(bus_.cache.segment, bus_.cache.heap);
    return earlier + 1;
  }

  [[nodiscard]] std::span<Outlet> outlets() noexcept { return {outlets_.data(), outlet_count_}; }
  [[nodiscard]] ValueHeader& header_of(const Block& block) const noexcept {
    return *bus_.cache.segment.at<ValueHeader>(block.ref());
  }
  static Settings settings_of(const Key& key) noexcept {
    static_assert(offsetof(KeyCell, versions) - offsetof(KeyCell, interests) == sizeof(Settings));
    Settings words;
    load_words(words.data(), &key.cell().interests, sizeof words);
    return words;
  }
  [[nodiscard]] bool is_still_plain(const Key& key) const noexcept {
    const Settings now = settings_of(key);
    return now[0] == settings_[0] && now[1] == settings_[1] && !goes_to_disk(bus_, key);
  }
  [[nodiscard]] bool has_newcomer(const Key& key) const noexcept {
    return key.cell().interests.load() != static_cast<Ref>(settings_[0]);  // [fan-out]
  }

  template <Form Shape>
  Plan plan_for(const auto outlets, std::size_t wanted, const Block& block) noexcept {
    Plan plan{std::min(wanted, kLongestRun), 0, false};
    for (std::size_t place = 0; place < outlets.size(); ++place) {
      const Outlet& outlet = outlets[place];
      // A state never recurs, so its interest and its lane are still where they were.
      if (outlet.slot->state.load() != outlet.state ||
          outlet.slot->flags.load(kRelaxed) != outlet.flags) [[unlikely]] {
        return forget();
      }
      std::size_t room = outlet.lane ? plan.count : 0;
      if (room != 0 && outlet.lane.known_room() < room) [[unlikely]] {
        room = outlet.lane.room_for(room);
        is_held_back_ = backpressure_ && outlet.lane.is_crowded();
        if (is_held_back_) return forget();
      }
      if (room != 0 && (Shape != Form::held || !must_ask_quota(outlet, block))) [[likely]] {
        plan.count = room;
        // A value on two lines does better to write them together.
        if constexpr (Shape != Form::copied) outlet.lane.begin_push();
      } else if (backpressure_ && outlet.lane) {
        return {};
      } else {
        plan.passed_over |= 1U << place;
        plan.asks_quota = plan.asks_quota || room != 0;
      }
    }
    plan.count -= 1 - plan.count % 2;
    return plan;
  }
  [[nodiscard]] bool must_ask_quota(const Outlet& outlet, const Block& block) const noexcept {
    return bus_.channels.quota.must_be_asked(*outlet.slot, outlet.lane.queued_bytes(),
                                             block.capacity());
  }
  Plan forget() noexcept {
    thread_ = &kNoThread;
    return {};
  }

  template <Form Shape>
  [[nodiscard]] Version version_of(const Messages& messages, std::size_t index,
                                   std::uint64_t first_time, const Block& block) const noexcept {
    Version version{};
    version.time_ns = first_time + index;
    version.describe(self_, type_, messages.size, Shape);
    if constexpr (Shape == Form::embedded) {
      version.embed(messages.at(index), messages.stride);
    } else {
      version.place_in(block.ref(), messages.size, block.capacity());
    }
    return version;
  }

  void fill(const Block& block, const std::byte* bytes, std::size_t size) const noexcept {
    // [overwrite] Pairs with the fence in `Key::is_current`, as in `copy_into_block`.
    std::atomic_thread_fence(kRelease);
    header_of(block).hash.store(0, kRelaxed);
    store_words(header_of(block).bytes(), bytes, size);
  }

  void mark_dirty(std::uint32_t passed_over) const noexcept {
    for_each_bit(passed_over, 0, [this](std::uint32_t place) {
      const Outlet& outlet = outlets_[place];
      Interests(bus_.cache.segment, *outlet.slot).mark_dirty(outlet.index);  // [dirty] [sleep]
    });
  }

  /// Sees to the subscribers that were passed over, have just joined or are asleep, and unlocks.
  void follow_up(const std::byte* first, std::size_t stride, std::size_t count,
                 std::uint32_t passed_over) noexcept;

  const std::byte* next_entry_ = kNoEntry.data();  // Only ever fetched, so it may be stale.
  Context& bus_;
  Recycler& recycler_;
  const ThreadNumbers::Holder* thread_ = &kNoThread;  // The one that knows the way.
  ParticipantId self_ = 0;
  Writer* writer_ = nullptr;
  Key key_;
  const Word* stamp_ = nullptr;
  Settings settings_{};
  Seq last_seq_ = 0;
  TypeId type_ = 0;
  bool is_held_back_ = false;
  bool backpressure_;
  bool defers_wakes_;
  std::size_t outlet_count_ = 0;
  std::array<Outlet, kMaxOutlets> outlets_;
};

}  // namespace latchbus::detail
