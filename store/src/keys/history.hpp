// A key's earlier versions: a ring with one more entry than its depth, so that a writer fills an
// entry that nobody may read. The ring holds the current version too. A key has no ring until it
// is written with a depth over 1. The ring then starts small, and doubles each time that it is
// full, up to the depth that the rules ask for.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "heap/heap.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

struct HistoryEntry {
  Word seq;  // 0 while it is empty or being filled.
  Version version;
};
LATCHBUS_PIN_LAYOUT(HistoryEntry, 56);

struct HistoryRing {
  Word depth;

  static constexpr std::size_t bytes_for(std::uint64_t depth) noexcept {
    return sizeof(HistoryRing) + (depth + 1) * sizeof(HistoryEntry);
  }

  /// Takes the depth, so that a caller that has checked it need not trust a second reading.
  [[nodiscard]] std::span<HistoryEntry> entries(std::uint64_t known_depth) noexcept {
    return {reinterpret_cast<HistoryEntry*>(this + 1), known_depth + 1};
  }

  [[nodiscard]] HistoryEntry& entry_for(Seq seq) noexcept {
    const std::span<HistoryEntry> all = entries(depth.load(kRelaxed));
    return all[seq % all.size()];
  }
};

/// Changes a key's history. The caller has the key's lock.
class HistoryWriter {
 public:
  HistoryWriter(const Heap& heap, const Key& key) noexcept : heap_(heap), key_(key) {}

  /// Whether there is a ring, or should be.
  static bool applies_to(const KeyCell& cell) noexcept {
    return cell.history.load(kRelaxed) != 0 || cell.wanted_history.load(kRelaxed) > 1;
  }

  /// Gives the key room for one more version, within the depth that its rules ask for. False if the
  /// bus has no room.
  [[nodiscard]] bool conform() const noexcept;

  /// For a key with a ring, before the commit of `seq`.
  void add(Seq seq, const Version& version) const noexcept;
  /// After it. Returns the version that the key no longer keeps, whose block the caller retires.
  [[nodiscard]] const Version& evict(Seq seq) const noexcept;

  // These give the key a block that this participant has taken, and retire the one that it had.
  void move_ring(const Block& from, const Block& to) const noexcept;
  /// `to` has a copy of the bytes. False, with nothing done, unless `from` has that version.
  [[nodiscard]] bool move_value(Seq seq, const Block& from, const Block& to) const noexcept;
  /// Calls `visit` on the ring, and on the block of each version.
  void for_each_block(const std::function<void(Ref)>& visit) const;

  /// Finishes or undoes whatever a dead holder of the lock left, the key's blocks included.
  void repair() const noexcept;
  /// Whether the key as it stands has a use for a block that names it.
  [[nodiscard]] bool owns(Ref block) const noexcept;
  /// Retires the ring and every version in it but the current one.
  void discard() const noexcept;

 private:
  [[nodiscard]] HistoryRing* ring() const noexcept;
  [[nodiscard]] const Version* kept(HistoryRing* from, Seq seq) const noexcept;
  [[nodiscard]] std::size_t depth_needed() const noexcept;
  /// The ring has the current version too, and follows the cell when that moves.
  void follow_current() const noexcept;
  void replace_ring(Ref replacement, std::size_t depth) const noexcept;

  const Heap& heap_;
  const Key& key_;
};

/// Reads a key's history with no lock. It holds the ring for as long as it lives.
class HistoryReader {
 public:
  HistoryReader(HazardPointers& hazards, const Key& key);

  /// Copies a version that is older than the current one. False if it is not kept, or if `stale`.
  [[nodiscard]] bool read(Seq seq, Version& into) const noexcept;
  /// Confirms that what was read so far was read while the version was kept.
  [[nodiscard]] bool keeps(Seq seq) const noexcept;
  /// The same for what was read from its block, which may have moved since.
  [[nodiscard]] bool keeps(Seq seq, const Version& version) const noexcept {
    return ring_->entry_for(seq).version.is_still_at(version.block()) && keeps(seq);
  }
  /// Whether the ring has been replaced, so that a miss proves nothing.
  [[nodiscard]] bool stale() const noexcept;

 private:
  const Key& key_;
  Ref ref_ = 0;
  std::optional<ScopedHazardPointer> hold_;
  HistoryRing* ring_ = nullptr;
};

}  // namespace latchbus::detail
