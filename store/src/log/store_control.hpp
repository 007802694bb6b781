// What the processes of a bus share about its store. It is a block of the bus, so it goes with a
// reboot, and the next bus makes it anew from the files.
#pragma once

#include <array>
#include <climits>

#include <latchbus/stream_options.hpp>

#include "base/clock.hpp"
#include "log/disk_format.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

/// A log's place in `StoreControl::logs`.
using LogNumber = std::uint32_t;
inline constexpr LogNumber kKeysLog = 0;

/// Readers and consumers of streams. Each waits in a subscriber's slot with a number below this.
inline constexpr std::uint32_t kMaxListeners = 2048;

using BootId = std::array<char, 40>;

struct alignas(64) LogSlot {
  // Written under the bus's admin lock.
  Word id;  // A `StoreId`, stored last. 0 if the slot is free.
  Word max_bytes;
  Word segment_bytes;
  Word inherited;  // Records up to here were written on an earlier bus.
  HalfWord syncs_always;
  HalfWord pattern_bytes;
  HalfWord has_retention;
  HalfWord failed;   // A sync has failed, and `failure` says how. Set by anyone, and never cleared.
  HalfWord syncing;  // Syncs of records whose result is not yet noted. A death leaves it raised.
  std::byte reserved[12];

  // Written under the log's lock. A note names the version that its holder is appending.
  alignas(64) std::atomic<ParticipantId> holder;
  Word noted_key;  // A `Key::id`, stored after the next three.
  Word noted_seq;
  Word noted_offset;
  Word noted_extent;  // The position of the value, if that is in the log already.
  Word segment;       // The one being appended to.
  Word position;      // Of the next record in it.
  Word allocated;     // How long its file is.
  alignas(64) Word last;
  Word noted_end;  // A transaction's records lie before this. The last has `noted_offset`.
  // Who is filling the extent that a segment with no record starts with. Such a segment cannot be
  // ended, so it has one extent at most, and that is used again if its record never comes.
  std::atomic<ParticipantId> copier;
  Word provisional;  // The ticket of a segment that may lack its final name. Its renamer clears it.

  // Hints, written by whoever flushes or trims.
  alignas(64) HalfWord flush_round;  // A futex, odd while a publisher is flushing for the rest.
  HalfWord group_size;               // How many publishers that flush served last time.
  HalfWord acks_unsynced;
  Word flush_ns;       // How long it took.
  Word named_segment;  // Its name, and those of all before it, are synced.
  Word saved_synced;   // The state's `synced`, when the state was last synced.
  Word trimmed_at;     // `last`, when the bytes kept were last looked at.
  Word age_check_ns;   // When to look for old records next.

  // The subscriber slots that may be waiting for a record. Each sets and clears its own bit.
  alignas(64) HalfWord listener_words;
  std::array<Word, kMaxListeners / 64> listeners;

  std::array<Word, kMaxKeyBytes / 8> pattern;
  std::array<Word, 31> failure;

  // Under the log's lock.

  [[nodiscard]] bool has_no_record() const noexcept {
    return last.load(kRelaxed) + 1 == segment.load(kRelaxed);
  }
  void forget_unused_extent() noexcept {
    if (has_no_record() && copier.load() == 0) position.store(sizeof(SegmentHeader));  // [copier]
  }
  /// Makes an empty segment the active one.
  void switch_to(Offset first) noexcept {
    position.store(sizeof(SegmentHeader), kRelaxed);
    allocated.store(sizeof(SegmentHeader), kRelaxed);
    segment.store(first);
  }
};
LATCHBUS_PIN_LAYOUT(LogSlot, 1792);

struct StoreControl {
  static constexpr std::uint64_t kMagic = 0x6C6F72746E6F63;  // "control"

  Word magic;
  // Written under the bus's admin lock.
  HalfWord attached;  // The logs are recovered and the keys restored. The next four are then fixed.
  HalfWord log_limit;  // No slot from here on was ever used.
  Word device;
  Word inode;
  Word clock_shift_ns;  // The store's clock less the bus's.
  Word catalog_version;
  Word routing_version;  // Rises before a slot is given to a log.
  HalfWord unsettled;    // The slots and routes may not all follow the catalog yet.
  HalfWord reaps;        // Rises when the dead have been cleaned up after.
  Word sync_interval_ns;
  BootId boot;  // In which the store was attached.

  alignas(64) Word synced_at_ns;
  Word unlogged_writes;  // See `Stats`.
  HalfWord remembered;   // Some opener has saved a `RememberedStore`.

  // For compaction. Only ever estimates.
  alignas(64) Word live_key_bytes;
  Word kept_key_bytes;
  std::atomic<ParticipantId> compactor;
  HalfWord compaction_wanted;
  Word next_search_ns;  // On a full disk, when to look again for a segment that can be freed.

  alignas(64) std::array<Word, kMaxTypes / 64 + 1> saved_types;
  std::array<char, PATH_MAX> path;
  std::array<LogSlot, kMaxStreams + 1> logs;

  [[nodiscard]] std::uint64_t store_time(std::uint64_t bus_time_ns) const noexcept {
    return bus_time_ns + clock_shift_ns.load(kRelaxed);
  }
  [[nodiscard]] std::uint64_t bus_time(std::uint64_t store_time_ns) const noexcept {
    return store_time_ns - clock_shift_ns.load(kRelaxed);
  }
  [[nodiscard]] std::uint64_t store_now() const noexcept { return store_time(now_ns()); }
};
LATCHBUS_PIN_LAYOUT(StoreControl, 463680);

/// Whether the header's link to it, if there is one, can be followed.
inline bool has_valid_store_control(const Segment& segment) noexcept {
  const Ref ref = segment.header().store_control.load();
  return ref == 0 ||
         (segment.contains(ref, sizeof(StoreControl)) && ref % (kChunkBytes / kRefBytes) == 0 &&
          segment.at<StoreControl>(ref)->magic.load() == StoreControl::kMagic &&
          segment.at<StoreControl>(ref)->log_limit.load() <= kMaxStreams + 1);
}

/// Null unless the bus has a store.
inline StoreControl* store_control(const Segment& segment) noexcept {
  const Ref ref = segment.header().store_control.load();
  if (ref == 0) return nullptr;
  auto* const control = segment.at<StoreControl>(ref);
  return control->attached.load() != 0 ? control : nullptr;
}

}  // namespace latchbus::detail
