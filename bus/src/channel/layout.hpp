// The fixed tables that writers and subscribers share. channel.hpp has what carries their updates.
//
//   KeyCell --fan_out--> FanOut: its members          who hears of a key
//   SubscriberSlot --body--> SubscriberBody --> Progress, for each of its keys
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "keys/key_layout.hpp"
#include "log/store_control.hpp"
#include "segment/layout.hpp"

namespace latchbus::detail {

/// One thread that writes. Its owner alone writes it, and whoever repairs a key reads it.
struct alignas(64) WriterSlot {
  /// As `Writer::enter`, for a publish that knows its channel.
  void enter(KeyNumber number, Ref in_use) noexcept {
    channel.store(in_use, kRelaxed);
    key.store(number, kRelease);   // [noted key]
    busy.store(number, kRelease);  // [closing] [bias]
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void leave() noexcept { busy.store(0, kRelease); }

  /// The first of `count` times, a nanosecond apart, that follow `earlier` and all of this
  /// thread's.
  [[nodiscard]] std::uint64_t take_times(std::uint64_t now, std::uint64_t earlier,
                                         std::size_t count) noexcept {
    const std::uint64_t first = std::max(now, std::max(earlier, last_time_ns.load(kRelaxed)) + 1);
    last_time_ns.store(first + count - 1, kRelaxed);
    return first;
  }

  Word decision;                     // Of its latest transaction; see transaction_slot.hpp.
  std::atomic<ParticipantId> owner;  // Claimed by compare-exchange.
  std::atomic<KeyNumber> key;        // The only key whose lock it can have, but for biased ones.
  Word last_time_ns;                 // Of its latest publish.
  std::atomic<KeyNumber> busy;       // The key that it is publishing to this moment, or 0.
  std::atomic<Ref> channel;          // While it is busy, no other channel can be in its use.
  std::atomic<KeyNumber> last_key;   // A transaction may have any lock from `key` to this.
  std::atomic<Ref> first_channel;    // But for this, while it pushes the same run again.
  std::byte reserved[24];
};
LATCHBUS_PIN_LAYOUT(WriterSlot, 64);

enum class Phase : std::uint8_t {
  free = 0,
  open = 1,
  suspended = 2,  ///< Being set up, or evicted for lagging. It hears nothing and holds nobody back.
  closing = 3,    ///< Given up by its owner, for whoever next has the set-up lock to free.
};

/// | owner | serial | phase |. The serial rises with each change, so that a state never recurs.
class SubscriberState {
 public:
  explicit constexpr SubscriberState(std::uint64_t bits) noexcept : bits_(bits) {}

  [[nodiscard]] constexpr Phase phase() const noexcept { return static_cast<Phase>(bits_ & 0xFF); }
  [[nodiscard]] constexpr bool is_in_use() const noexcept {
    return phase() == Phase::open || phase() == Phase::suspended;
  }
  [[nodiscard]] constexpr ParticipantId owner() const noexcept { return bits_ >> 32; }
  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }
  [[nodiscard]] constexpr SubscriberState then(Phase phase, ParticipantId owner) const noexcept {
    return SubscriberState(std::uint64_t{owner} << 32 | ((bits_ + 0x100) & 0xFFFFFF00) |
                           static_cast<std::uint64_t>(phase));
  }

 private:
  std::uint64_t bits_;
};

/// A subscriber as fan-outs and channels name it. The name lapses when it closes or restarts.
struct alignas(8) Member {
  friend bool operator==(Member, Member) = default;

  std::uint16_t subscriber;
  std::uint16_t is_filtered;  // In a fan-out: it has a queue of its own.
  std::uint32_t incarnation;
};

/// What a subscriber has been told since it last looked, besides what is in its active channels.
struct alignas(8) Doorbell {
  static constexpr Ref kLoss = 1;    // Some versions will come through no channel.
  static constexpr Ref kSearch = 2;  // Some positions that are ringing may not be in the stack.
  static constexpr Ref kFlags = kLoss | kSearch;

  Ref news;  // The top of a stack of `Position`s, with the flags in the bits that it leaves spare.
  std::uint32_t incarnation;
};
static_assert(std::atomic<Member>::is_always_lock_free &&
              std::atomic<Doorbell>::is_always_lock_free);

struct alignas(64) SubscriberSlot {
  static constexpr std::uint32_t kQueues = 1;  // `Delivery::every`.
  static constexpr std::uint32_t kKeysOnly = 2;
  static constexpr std::uint32_t kFiltered = 4;
  static constexpr std::uint32_t kReportsUnmatched = 8;
  static constexpr std::uint32_t kWatchesKeys = 64;  // For deadlines, or for their publishers.
  static constexpr std::uint32_t kWatchesNodes = 128;

  [[nodiscard]] SubscriberState load_state() const noexcept {
    return SubscriberState(state.load());
  }
  [[nodiscard]] bool is_open() const noexcept { return load_state().phase() == Phase::open; }
  [[nodiscard]] bool queues() const noexcept { return (flags.load(kRelaxed) & kQueues) != 0; }
  /// Whether the large values in its queue must be kept for it.
  [[nodiscard]] bool keeps_values() const noexcept {
    return (flags.load(kRelaxed) & (kQueues | kKeysOnly)) == kQueues;
  }

  Word state;                      // Changed by compare-exchange.
  std::atomic<Doorbell> doorbell;  // Likewise.
  // Written under the set-up lock.
  Word queue_bytes;
  std::atomic<Ref> body;
  HalfWord depth;
  HalfWord flags;
  HalfWord log;         // A `LogNumber`, in a slot that listens to a log and to no key.
  HalfWord tombstones;  // Erased keys that wait for it, as the collector last counted.

  HalfWord sleep;      // Written by the subscriber alone; see wake.hpp.
  HalfWord wakeups;    // The futex.
  HalfWord wake_owed;  // A `sleep` that a writer left unanswered, for any process to answer.
  HalfWord group;      // With `kSleepsInGroup`: the slot that sleeps in its stead.
  std::byte reserved[4];
};
LATCHBUS_PIN_LAYOUT(SubscriberSlot, 64);

/// Slots are made a page at a time and never freed. Those below `kMaxListeners` are for listeners.
inline constexpr std::uint32_t kSlotsPerPage = 128;
inline constexpr std::uint32_t kSlotLimit = kMaxListeners + kMaxSubscribers;

inline constexpr std::uint32_t kProgressLevels = 24;

/// A place in a walk through a subscriber's keys; see progress.hpp.
struct alignas(8) ProgressCursor {
  std::uint32_t level;
  std::uint32_t place;
};

/// Written under the set-up lock, but for the last four.
struct SubscriberBody {
  std::atomic<Ref> patterns;                             // A tree; see pattern_index.hpp.
  std::atomic<Ref> publisher_filters;                    // See publisher_filter.hpp.
  std::atomic<Ref> filters;                              // The texts that those are made from.
  std::array<std::atomic<Ref>, kProgressLevels> levels;  // See progress.hpp.
  HalfWord has_details;
  std::atomic<ProgressCursor> keys_left;  // Once it is closing: it has left those before this.
  HalfWord is_joining;                    // It may not yet follow every key that its patterns take.
  Word filter_generation;                 // Raised by the subscriber.
  Word missed;
  Word
      events_read;  // One more than the publishers' events that it has read, or 0 if it reads none.
};
LATCHBUS_PIN_LAYOUT(SubscriberBody, 152);

/// A key's lock that an exclusive publisher keeps between publishes; see biases.hpp. All but
/// `state` is written under that lock.
struct alignas(64) Bias {
  Word state;
  Word key;         // A `Key::id`, or 0 if the entry is free. Claimed by compare-exchange.
  HalfWord holder;  // What stands in the key's lock.
  std::atomic<ParticipantId> owner;
  HalfWord writer_slot;
  std::atomic<Ref> channel;
  std::array<std::atomic<Ref>, 2> blocks;  // Which values that are not embedded use in turn.
  std::byte reserved[24];
};
LATCHBUS_PIN_LAYOUT(Bias, 64);
inline constexpr std::uint32_t kMaxBiases = 64;

/// The state of the collector of erased keys. All hints, written under the set-up lock.
struct CollectorState {
  Word churn_at_pass;
  Word pass_time_ns;
  Word pass_epoch;
  Word drop_before;  // An epoch.
  HalfWord cursor;   // The next chunk of this pass, or 0 between passes.
  HalfWord place;    // The next key in that chunk.
  HalfWord spared;   // Erased keys that the pass has left.
};

/// What subscribers are told of publishers and nodes; see announcer.hpp.
struct Announcements {
  static constexpr std::size_t kEventsKept = 512;

  alignas(128) Word event_count;  // Of the events that were ever begun.
  Word node_changes;              // Rises when a node arrives or leaves.
  alignas(128) std::array<std::array<Word, 4>, kEventsKept> events;
};

/// See maintenance/duty.hpp. All but the leases are hints.
struct DutyState {
  std::array<Word, 2> leases;  // Changed by compare-exchange.
  Word news;                   // As those on duty last saw it.
  HalfWord alarm_ms;           // When there was last a reason for the alarm.
  HalfWord housekeepers;       // How many attachments have a housekeeping thread.
  std::array<Word, kMaxAttachments / 64> has_thread;  // A bit for each participant's slot.
};

struct ChannelHeader {
  alignas(128) HalfWord writer_limit;  // No slot from here on was ever used.
  HalfWord lacks_barrier;              // Some process was refused `membarrier`.
  Word biases_in_use;                  // A bit for each.
  std::atomic<Ref> services;           // See service/layout.hpp. It is never freed.
  HalfWord departures;                 // Rises after a server has closed, and after any death.
  HalfWord leavings;         // Rises when a server or a client may have left memory behind.
  HalfWord leavings_tidied;  // What that was at the start of the last whole tidying.
  alignas(128) Word maintenance_time_ns;
  Word maintenance_passes;
  HalfWord crowd;  // How many participants the last maintenance pass found alive.
  alignas(128) Word erasures;
  HalfWord subscriber_slots_taken;  // None of the first so many is free. Under the set-up lock.
  alignas(128) CollectorState collector;
  alignas(128) DutyState duty;
  alignas(128) std::array<std::atomic<Ref>, round_up(kSlotLimit / kSlotsPerPage, 32)> slot_pages;
  std::array<std::atomic<Ref>, 1024> fan_outs;  // Chains, by the hash of their members.
  std::array<Word, kSlotLimit / 64> ready;      // A bit for each slot in a group; see wake.hpp.
  Announcements announcements;
  std::array<Bias, kMaxBiases> biases;
  std::array<WriterSlot, kMaxWriters> writers;
};
LATCHBUS_PIN_LAYOUT(ChannelHeader, kChannelHeaderBytes);

inline ChannelHeader& channel_header(const Header& header) noexcept {
  return *reinterpret_cast<ChannelHeader*>(const_cast<std::byte*>(header.channels));
}

}  // namespace latchbus::detail
