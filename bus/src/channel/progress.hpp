// How far a subscriber has got with each of its keys.
//
//   SubscriberBody --levels--> | ProgressLevel | line | line | ... |    hashed by line number
//                                     '--details--> seven for each line, if the subscriber needs
//                                     any
//
// The key's cell has all that its subscribers have in common, so each needs only one word more. A
// cache line has those words for seven keys that lie side by side.
//
// The table is in the bus so that whoever makes a key can add to it, and the subscriber need
// allocate nothing. It grows by adding a level, so no line ever moves, and a line is never removed:
// its words pass to the next keys that have the same numbers.
#pragma once

#include <bit>
#include <span>

#include <latchbus/options.hpp>

#include "channel/layout.hpp"
#include "keys/cache.hpp"
#include "keys/renumberings.hpp"

namespace latchbus::detail {

/// How many of a key's versions, up to some one, a publisher-side filter has kept from a
/// subscriber.
struct alignas(8) Withheld {
  static constexpr int kCountBits = 40;

  std::uint64_t count : kCountBits;
  bool includes_last : 1;
  bool last_failed : 1;  // The last one failed the filter, whether or not it was withheld.
  std::uint64_t reserved : 22 = 0;
};

/// A `Withheld` as writers keep it. They change it before their commit, so it also says how to undo
/// that, for as long as the version is not committed.
class alignas(8) Verdicts {
 public:
  [[nodiscard]] Withheld as_of(Seq seq) const noexcept {
    if (seq_ == seq % kSeqSpan) return {count_, withheld_, failed_};
    if (seq_ != (seq + 1) % kSeqSpan) return {count_, false, false};
    return {count_ - std::uint64_t{withheld_}, earlier_withheld_, earlier_failed_};
  }
  [[nodiscard]] Verdicts then(Seq seq, bool withheld, bool failed) const noexcept {
    const Withheld earlier = as_of(seq - 1);
    Verdicts next{};
    next.count_ = earlier.count + std::uint64_t{withheld};
    next.seq_ = seq % kSeqSpan;
    next.withheld_ = withheld;
    next.failed_ = failed;
    next.earlier_withheld_ = earlier.includes_last;
    next.earlier_failed_ = earlier.last_failed;
    return next;
  }

 private:
  static constexpr std::uint64_t kSeqSpan = 1 << 20;

  std::uint64_t count_ : Withheld::kCountBits;
  std::uint64_t seq_ : 20;
  bool withheld_ : 1;
  bool failed_ : 1;
  bool earlier_withheld_ : 1;
  bool earlier_failed_ : 1;
};
static_assert(sizeof(Withheld) == 8 && std::atomic<Verdicts>::is_always_lock_free);

/// A key's last version, with what had been withheld from one subscriber by then.
struct Offer : Snapshot {
  Withheld withheld;
};

struct alignas(64) KeyLine {
  static constexpr std::uint32_t kKeys = 7;
  static constexpr std::uint32_t kLinesPerPage = round_up(kKeysPerPage, kKeys) / kKeys;

  /// Never 0.
  static constexpr std::uint32_t number_for(KeyNumber key) noexcept {
    return chunk_of(key) * kLinesPerPage + place_of(key) / kKeys;
  }
  static constexpr KeyNumber first_key_of(std::uint32_t line) noexcept {
    return key_number(line / kLinesPerPage, line % kLinesPerPage * kKeys);
  }

  // Both are written under the set-up lock.
  HalfWord number;   // 0 if the line is free.
  HalfWord members;  // A bit for each of its keys that the subscriber follows.
  std::array<Word, kKeys> states;
};
LATCHBUS_PIN_LAYOUT(KeyLine, 64);

/// For a subscriber that does not take every version that it is sent.
struct ProgressDetail {
  std::atomic<Verdicts> verdicts;  // Written under the key's lock.
  std::uint64_t withheld_seen;     // Up to the subscriber's last number.
  std::uint64_t unreported;        // Misses, for the key's next update to tell of.
};

/// A handle on one key's place in a table. The subscriber alone changes it, once it is added.
class Progress {
 public:
  // Its state is the last number that the subscriber has passed, and these above it. So in the
  // steady state it is that number alone.
  static constexpr std::uint64_t kUnknown = bit(63);  // The subscriber takes it to have no value.
  /// It had a value on subscribing, which is the next version.
  static constexpr std::uint64_t kInSnapshot = bit(62);
  static constexpr std::uint64_t kHasUnreported = bit(61);
  /// It has moved to this number, which the subscriber may remember as another key's.
  static constexpr std::uint64_t kHasMoved = bit(60);

  Progress() noexcept = default;
  Progress(KeyLine& line, KeyNumber number, ProgressDetail* line_details) noexcept
      : line_(&line), number_(number), place_(place_of(number) % KeyLine::kKeys) {
    if (line_details != nullptr) detail_ = line_details + place_;
  }

  explicit operator bool() const noexcept { return line_ != nullptr; }
  [[nodiscard]] KeyNumber number() const noexcept { return number_; }
  [[nodiscard]] Word& state() const noexcept { return line_->states[place_]; }
  /// Null if the subscriber needs none.
  [[nodiscard]] ProgressDetail* detail() const noexcept { return detail_; }
  /// False once its key has been dropped.
  [[nodiscard]] bool is_followed() const noexcept {
    return (line_->members.load(kAcquire) & 1U << place_) != 0;  // [entry]
  }

  /// An erased key stays until this reaches the erase's number.
  [[nodiscard]] Seq last_seq(std::memory_order order = kRelaxed) const noexcept {
    return state().load(order) % kHasMoved;
  }
  [[nodiscard]] std::uint64_t flags() const noexcept {
    return state().load(kRelaxed) / kHasMoved * kHasMoved;
  }
  [[nodiscard]] bool is_known() const noexcept { return (flags() & kUnknown) == 0; }
  [[nodiscard]] bool is_in_snapshot() const noexcept { return (flags() & kInSnapshot) != 0; }
  [[nodiscard]] Verdicts verdicts() const noexcept {
    return detail_ != nullptr ? detail_->verdicts.load(kRelaxed) : Verdicts{};
  }
  [[nodiscard]] std::uint64_t withheld_seen() const noexcept {
    return detail_ != nullptr ? detail_->withheld_seen : 0;
  }

  void set(Seq last, std::uint64_t with_flags, std::uint64_t withheld_count) const noexcept {
    if (detail_ != nullptr) detail_->withheld_seen = withheld_count;
    // [seen] Pairs with the acquire in the collector, which may now drop the key and reuse all
    // this.
    state().store(last | with_flags, kRelease);
  }
  /// Makes that version the key's value in the initial snapshot.
  void start_before(const Offer& offer, std::uint64_t with_flags) const noexcept {
    set(offer.seq - 1, with_flags | kInSnapshot,
        offer.withheld.count - std::uint64_t{offer.withheld.includes_last});
  }

  /// False if the key is gone.
  [[nodiscard]] bool read(const Key& found, Offer& into) const noexcept {
    while (found && found.read(into)) {
      const Verdicts seen = verdicts();
      into.withheld = seen.as_of(into.seq);
      // [verdict] A word that a later version has written comes with that version's number.
      if (std::bit_cast<std::uint64_t>(seen) == 0 || found.is_current(into.seq)) return true;
    }
    return false;
  }

  /// How many versions were offered after the last number and before `seq`.
  [[nodiscard]] std::uint64_t offered_before(const Segment& segment, Seq seq,
                                             Withheld withheld) const noexcept {
    std::uint64_t between = seq - last_seq() - 1;
    if (between == 0) return 0;
    between -= std::min(between, numbers_skipped(segment, number_, last_seq(), seq));
    const std::uint64_t kept_back = (withheld.count - withheld.includes_last - withheld_seen()) %
                                    (std::uint64_t{1} << Withheld::kCountBits);
    return between - std::min(between, kept_back);
  }

  /// What a version with a value, or without, is to this subscriber.
  [[nodiscard]] Kind kind_of(bool present) const noexcept {
    if (!present) return Kind::erased;
    return is_known() ? Kind::updated : Kind::created;
  }

 private:
  friend class ProgressTable;

  KeyLine* line_ = nullptr;
  ProgressDetail* detail_ = nullptr;
  KeyNumber number_ = 0;
  std::uint32_t place_ = 0;
};

/// Its lines follow. Written under the set-up lock.
struct alignas(64) ProgressLevel {
  static constexpr std::size_t bytes_for(std::size_t size) noexcept {
    return sizeof(ProgressLevel) + size * sizeof(KeyLine);
  }
  static constexpr std::size_t detail_bytes_for(std::size_t size) noexcept {
    return size * KeyLine::kKeys * sizeof(ProgressDetail);
  }
  [[nodiscard]] std::span<KeyLine> lines() noexcept {
    return {reinterpret_cast<KeyLine*>(this + 1), size};
  }

  std::uint32_t size;
  std::uint32_t used;  // Never an undercount.
  std::atomic<Ref> details;
};
LATCHBUS_PIN_LAYOUT(ProgressLevel, 64);

class ProgressTable {
 public:
  ProgressTable(const Cache& cache, const SubscriberSlot& slot) noexcept
      : cache_(cache), body_(*cache.segment.at<SubscriberBody>(slot.body.load(kRelaxed))) {}

  [[nodiscard]] SubscriberBody& body() const noexcept { return body_; }
  [[nodiscard]] const Segment& segment() const noexcept { return cache_.segment; }
  /// At least half of the keys that it has room for.
  [[nodiscard]] std::size_t capacity() const noexcept {
    const ProgressLevel* const last = level(level_count() - 1);
    return last != nullptr ? std::size_t{last->size} * KeyLine::kKeys : 0;
  }
  /// Null past the last level.
  [[nodiscard]] ProgressLevel* level(std::uint32_t index) const noexcept {
    const Ref ref = index < kProgressLevels ? body_.levels[index].load() : 0;
    return ref != 0 ? cache_.segment.at<ProgressLevel>(ref) : nullptr;
  }
  /// None if it has been dropped.
  [[nodiscard]] Key key_of(const Progress& progress) const noexcept {
    const Key key = Key::at(cache_.segment, progress.number());
    return progress.is_followed() ? key : Key();
  }

  /// None unless the subscriber follows the key that has that number.
  [[nodiscard]] Progress find(KeyNumber number) const noexcept;
  /// The first at the cursor or after it, to which the cursor then moves. None at the end.
  [[nodiscard]] Progress seek(ProgressCursor& cursor) const noexcept;

  /// Calls `visit(progress, key)` on each key from the cursor on, until it returns false. The
  /// cursor stays at that one. Returns whether it came to the end.
  template <class Visit>
  bool for_each_from(ProgressCursor& cursor, Visit&& visit) const {
    for (; const Progress progress = seek(cursor); ++cursor.place) {
      if (const Key key = key_of(progress); key && !visit(progress, key)) return false;
    }
    return true;
  }
  template <class Visit>
  void for_each(Visit&& visit) const {
    ProgressCursor cursor{};
    for_each_from(cursor, [&](const Progress& progress, const Key& key) {
      visit(progress, key);
      return true;
    });
  }

  // These need the set-up lock. They fail if the bus has no room, or the slice lacks a block.

  /// Makes room for that many more lines.
  [[nodiscard]] bool reserve(std::size_t more, Slice& slice) const noexcept;
  /// Starts following a key, from before its first version.
  [[nodiscard]] Progress add(const Key& key, Slice& slice) const noexcept;
  /// Sees that `add` will not fail for a key with that number.
  [[nodiscard]] bool reserve_for(KeyNumber number, Slice& slice) const noexcept {
    return place_for(number) || reserve(1, slice);
  }
  /// Gives each key a detail, now and in future.
  [[nodiscard]] bool add_details(Slice& slice) const noexcept;
  static void remove(const Progress& progress) noexcept;
  /// For a subscriber that is closing. It is safe to repeat.
  void free_levels() const noexcept;

 private:
  [[nodiscard]] std::uint32_t level_count() const noexcept;
  /// The key's place, whether or not it is followed. None if there is no line for it.
  [[nodiscard]] Progress place_for(KeyNumber number) const noexcept;
  [[nodiscard]] Progress place_in(ProgressLevel& within, KeyLine& line,
                                  KeyNumber number) const noexcept;
  [[nodiscard]] bool add_details_to(ProgressLevel& to, Slice& slice) const noexcept;

  const Cache& cache_;
  SubscriberBody& body_;
};

}  // namespace latchbus::detail
