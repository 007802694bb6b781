// How far a subscriber has got with each of its keys.
//
// The table is hashed by key number. It is in the bus so that whoever makes a key can add to it,
// and the subscriber need allocate nothing. It grows by adding a level, so no entry ever moves, and
// an entry is never removed: it passes to the next key that has the same number.
#pragma once

#include <bit>
#include <span>

#include <latchbus/options.hpp>

#include "channel/layout.hpp"
#include "keys/cache.hpp"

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

/// Written by the subscriber, once `key` is set.
struct Progress {
  /// False if the key is gone.
  [[nodiscard]] bool read(const Key& found, Offer& into) const noexcept {
    while (found.read(into)) {
      const Verdicts seen = verdicts.load(kRelaxed);
      into.withheld = seen.as_of(into.seq);
      // [verdict] A word that a later version has written comes with that version's number.
      if (std::bit_cast<std::uint64_t>(seen) == 0 || found.is_current(into.seq)) return true;
    }
    return false;
  }

  /// How many versions were offered after `last_seq` and before `seq`.
  [[nodiscard]] std::uint64_t offered_before(Seq seq, Withheld withheld) const noexcept {
    const std::uint64_t kept_back = (withheld.count - withheld.includes_last - withheld_seen) %
                                    (std::uint64_t{1} << Withheld::kCountBits);
    const std::uint64_t between = seq - last_seq.load(kRelaxed) - 1;
    return between - std::min(between, kept_back);
  }

  /// What a version with a value, or without, is to this subscriber.
  [[nodiscard]] Kind kind_of(bool present) const noexcept {
    if (!present) return Kind::erased;
    return is_known ? Kind::updated : Kind::created;
  }

  Word key;                        // A `Key::id`, or 0 if the entry is free. Under the set-up lock.
  Word last_seq;                   // An erased key stays until this reaches the erase's number.
  std::atomic<Verdicts> verdicts;  // Written under the key's lock.
  std::uint64_t unreported;        // Misses, for its next update to tell of.
  std::uint64_t withheld_seen : Withheld::kCountBits;  // Up to `last_seq`.
  bool is_known : 1;                                   // The subscriber takes it to have a value.
  bool is_in_snapshot : 1;  // It had a value on subscribing, which is version `last_seq` + 1.
};
LATCHBUS_PIN_LAYOUT(Progress, 40);

/// Its entries follow.
struct ProgressLevel {
  static constexpr std::size_t bytes_for(std::size_t size) noexcept {
    return sizeof(ProgressLevel) + size * sizeof(Progress);
  }
  [[nodiscard]] std::span<Progress> entries() noexcept {
    return {reinterpret_cast<Progress*>(this + 1), size};
  }

  std::uint32_t size;
  std::uint32_t used;  // Never an undercount. Under the set-up lock.
};

class ProgressTable {
 public:
  ProgressTable(const Cache& cache, const SubscriberSlot& slot) noexcept
      : cache_(cache), body_(*cache.segment.at<SubscriberBody>(slot.body.load(kRelaxed))) {}

  [[nodiscard]] SubscriberBody& body() const noexcept { return body_; }
  [[nodiscard]] const Segment& segment() const noexcept { return cache_.segment; }
  /// At least half of the keys that it has room for.
  [[nodiscard]] std::size_t capacity() const noexcept { return level(level_count() - 1).size(); }
  /// Empty past the last level.
  [[nodiscard]] std::span<Progress> level(std::uint32_t index) const noexcept {
    const Ref ref = index < kProgressLevels ? body_.levels[index].load() : 0;
    return ref != 0 ? cache_.segment.at<ProgressLevel>(ref)->entries() : std::span<Progress>();
  }
  [[nodiscard]] Key key_of(const Progress& progress) const noexcept {
    return Key::from_id(cache_.segment, progress.key.load());
  }

  /// The entry for that number, which may be of an earlier key. Null if there is none.
  [[nodiscard]] Progress* find(KeyNumber number) const noexcept;

  /// Calls `visit(progress, key)` on each entry whose key exists.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (std::uint32_t index = 0; !level(index).empty(); ++index) {
      for (Progress& progress : level(index)) {
        if (const Key key = key_of(progress); key && key.exists()) visit(progress, key);
      }
    }
  }

  // These need the set-up lock.

  /// Makes room for that many more. False if the bus has none.
  [[nodiscard]] bool reserve(std::size_t more) const noexcept;
  /// The key's entry. If it had none it starts after `last_seq`, in room that was reserved.
  Progress& add(const Key& key, Seq last_seq) const noexcept;

 private:
  [[nodiscard]] std::uint32_t level_count() const noexcept;

  const Cache& cache_;
  SubscriberBody& body_;
};

}  // namespace latchbus::detail
