// What writers and subscribers share, as it lies in the segment.
//
//   KeyCell --interests--> Interest --next--> Interest ...      who hears of a key
//   SubscriberSlot --body--> SubscriberBody --pages--> interests, progress, dirty bits
//                                           --lanes--> a Lane from each writer
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <latchbus/options.hpp>

#include "keys/key_layout.hpp"
#include "segment/layout.hpp"

namespace latchbus::detail {

/// One thread that writes. The slot, and its lanes, pass to another thread after it.
struct alignas(64) WriterSlot {
  std::atomic<ParticipantId> owner;  // Claimed by compare-exchange.
  std::atomic<KeyNumber> key;        // The only key whose lock it can have.
  Word last_time_ns;                 // Of its latest publish.
  std::byte reserved[48];
};
LATCHBUS_PIN_LAYOUT(WriterSlot, 64);

enum class Phase : std::uint8_t {
  free = 0,
  open = 1,
  suspended = 2,  ///< Being set up, or evicted for lagging. It hears nothing and pins nothing.
  closing = 3,    ///< Given up by its owner, for whoever next has the set-up lock to free.
};

/// | owner | serial | phase |. The serial rises with each change, so that a state never recurs.
class SubscriberState {
 public:
  explicit constexpr SubscriberState(std::uint64_t bits) noexcept : bits_(bits) {}

  [[nodiscard]] constexpr Phase phase() const noexcept { return static_cast<Phase>(bits_ & 0xFF); }
  [[nodiscard]] constexpr ParticipantId owner() const noexcept { return bits_ >> 32; }
  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }
  [[nodiscard]] constexpr SubscriberState then(Phase phase, ParticipantId owner) const noexcept {
    return SubscriberState(std::uint64_t{owner} << 32 | ((bits_ + 0x100) & 0xFFFFFF00) |
                           static_cast<std::uint64_t>(phase));
  }

 private:
  std::uint64_t bits_;
};

struct alignas(64) SubscriberSlot {
  static constexpr std::uint32_t kQueues = 1;  // `Delivery::every`.
  static constexpr std::uint32_t kKeysOnly = 2;
  static constexpr std::uint32_t kFiltered = 4;
  static constexpr std::uint32_t kReportsUnmatched = 8;
  static constexpr std::uint32_t kListens = 16;  // To `log`, and to no key.

  [[nodiscard]] SubscriberState load_state() const noexcept {
    return SubscriberState(state.load());
  }
  [[nodiscard]] bool is_open() const noexcept { return load_state().phase() == Phase::open; }

  Word state;  // Changed by compare-exchange.
  // Written under the set-up lock, while it is not open.
  Word queue_bytes;
  std::atomic<Ref> body;
  HalfWord depth;
  HalfWord flags;  // Or by the subscriber, when it gets its first filter.

  HalfWord dirty_pages;  // Set by writers, and cleared by the subscriber.
  HalfWord lanes_added;  // Raised by writers.
  HalfWord sleep;        // Written by the subscriber alone; see wake.hpp.
  HalfWord wakeups;      // The futex.
  HalfWord wake_owed;    // A `sleep` that a writer left unanswered, for any process to answer.
  HalfWord tombstones;   // Erased keys that wait for it, as the collector last counted.
  HalfWord log;          // A `LogNumber`, for a listener. Written as `depth` is.
  std::byte reserved[8];
};
LATCHBUS_PIN_LAYOUT(SubscriberSlot, 64);

/// The state of the collector of erased keys. All hints, written under the set-up lock.
struct CollectorState {
  Word churn_at_pass;
  Word pass_time_ns;
  Word pass_epoch;
  Word drop_before;  // An epoch.
  HalfWord cursor;   // The next chunk of this pass, or 0 between passes.
  HalfWord spared;   // Erased keys that the pass has left.
};

struct ChannelHeader {
  alignas(128) HalfWord writer_limit;  // No slot from here on was ever used.
  HalfWord subscriber_limit;
  alignas(128) Word maintenance_time_ns;
  HalfWord crowd;  // How many participants the last maintenance pass found alive.
  alignas(128) Word erasures;
  alignas(128) CollectorState collector;
  alignas(128) std::array<WriterSlot, kMaxWriters> writers;
  std::array<SubscriberSlot, kMaxSubscribers> subscribers;
};
LATCHBUS_PIN_LAYOUT(ChannelHeader, kChannelHeaderBytes);

inline constexpr std::uint32_t kInterestPages = 22;

/// A lane's place, with flags in the two bits that its alignment leaves spare.
struct LaneLink {
  static constexpr Ref kReady = 1;  // It has been announced to the subscriber.
  static constexpr Ref kShort = 2;  // The bus could not afford the subscriber's full depth.
  static constexpr std::uint32_t kShortDepth = 64;

  [[nodiscard]] Ref ref() const noexcept { return bits & ~(kReady | kShort); }
  [[nodiscard]] bool ready() const noexcept { return (bits & kReady) != 0; }
  [[nodiscard]] std::uint32_t depth(const SubscriberSlot& slot) const noexcept {
    const std::uint32_t full = slot.depth.load();
    return (bits & kShort) != 0 && full > kShortDepth ? kShortDepth : full;
  }

  Ref bits;
};

struct SubscriberBody {
  [[nodiscard]] LaneLink lane(std::uint32_t writer) const noexcept {
    return {lanes[writer].load()};
  }

  // Under the set-up lock.
  std::atomic<Ref> patterns;
  HalfWord interest_count;
  HalfWord first_free;  // No interest before this one is free.
  std::array<std::atomic<Ref>, kInterestPages> pages;
  std::atomic<Ref> publisher_filters;  // See publisher_filter.hpp.
  std::atomic<Ref> filters;            // The texts that the screens are made from.
  Word filter_generation;              // Raised by the subscriber, with no lock.

  alignas(64) Word missed;  // Written by the subscriber alone.
  // Each written by its writer alone.
  alignas(64) std::array<Word, kMaxWriters / 64> has_lane;
  std::array<std::atomic<Ref>, kMaxWriters> lanes;  // Each a `LaneLink`.
};
LATCHBUS_PIN_LAYOUT(SubscriberBody, 17088);

/// One subscriber's interest in one key, as writers see it.
struct Interest {
  /// If it was not, `FanOut::follow_up` sees to that version.
  void note_passed_on(Seq seq, bool was = true) noexcept {
    queued_seq = static_cast<std::uint32_t>(was ? seq : seq - 1);
  }

  std::atomic<Ref> next;  // Under the set-up lock.
  std::uint32_t index;    // Among the subscriber's interests.
  std::uint16_t subscriber;
  // Under the key's lock.
  bool failed_filter;        // The last version did.
  bool withheld;             // And the subscriber was not told of it.
  std::uint32_t queued_seq;  // The low half of the last number passed on or withheld.
};
LATCHBUS_PIN_LAYOUT(Interest, kRefBytes);

/// Once a screen has withheld a version of a key, a gap in its numbers no longer counts misses. So
/// writers count the versions that they mark dirty, and the subscriber takes the count.
struct Diversions {
  std::uint32_t latest_seq;  // Its low half.
  std::uint32_t count : 31;
  std::uint32_t any_withheld : 1;

  static Diversions of(std::uint64_t word) noexcept { return std::bit_cast<Diversions>(word); }
  [[nodiscard]] std::uint64_t word() const noexcept { return std::bit_cast<std::uint64_t>(*this); }

  /// Applies `change` to a copy of the word and stores that, as often as it takes.
  template <class Change>
  static void update(Word& shared, Change&& change) noexcept {
    for (;;) {
      const std::uint64_t seen = shared.load();
      Diversions next = of(seen);
      change(next);
      if (next.word() == seen || replace_if(shared, seen, next.word())) return;
    }
  }
};

/// An interest as the subscriber sees it. It is kept apart so that the two share no cache line.
struct Progress {
  static constexpr std::uint64_t kPresent = bit(63);    // The subscriber takes it to have a value.
  static constexpr std::uint64_t kDelivered = bit(62);  // It has had an update for the key.

  /// What a version with a value, or without, is to this subscriber.
  [[nodiscard]] Kind kind_of(bool present) const noexcept {
    if (!present) return Kind::erased;
    return (notes & kPresent) != 0 ? Kind::updated : Kind::created;
  }
  /// Starts from a version that will not be delivered.
  void start_after(Seq seq, bool present) noexcept {
    notes = present ? kPresent : 0;
    last_seq.store(seq);
  }

  Word key;             // A `Key::id`, or 0 if the interest is free. Under the set-up lock.
  Word last_seq;        // An erased key stays until this reaches the erase's number.
  std::uint64_t notes;  // The flags, and below them misses not yet reported.
  Word diversions;  // A `Diversions`, for a subscriber with filters. Changed by compare-exchange.
};
LATCHBUS_PIN_LAYOUT(Progress, 32);

/// Its first line has the ready mark and an embedded value, so a hand-off moves that line alone.
struct alignas(64) LaneEntry {
  HalfWord mark;  // The entry's position plus 1, once it is ready.
  std::uint32_t interest;
  Seq seq;
  /// A `copied` value's bytes start in `data` and run on into `more`. A `held` value has in
  /// `data[1]` what `Lane::pushed_bytes` became.
  Version version;
  std::array<std::byte, kMaxCopiedBytes - Version::kEmbeddedBytes> more;
};
LATCHBUS_PIN_LAYOUT(LaneEntry, 128);

/// A queue from one writer to one subscriber. Positions only grow. Its entries follow.
struct Lane {
  // Written by the writer.
  alignas(64) Word tail;
  Word pushed_bytes;
  Word known_head;  // Copies of the subscriber's line, read again only when they must be.
  std::uint64_t known_taken_bytes;
  ParticipantId writer;  // If this is someone else, it may have died in mid-push.

  // Written by the subscriber.
  std::byte writer_padding[92];
  Word head;
  Word taken_bytes;
  std::byte subscriber_padding[112];

  [[nodiscard]] LaneEntry& entry(std::uint64_t position, std::uint32_t depth) noexcept {
    return reinterpret_cast<LaneEntry*>(this + 1)[position & (depth - 1)];
  }
  static constexpr std::uint32_t mark_for(std::uint64_t position) noexcept {
    return static_cast<std::uint32_t>(position + 1);
  }
  static constexpr std::size_t bytes_for(std::size_t depth) noexcept {
    return sizeof(Lane) + depth * sizeof(LaneEntry);
  }
};
LATCHBUS_PIN_LAYOUT(Lane, 256);

}  // namespace latchbus::detail
