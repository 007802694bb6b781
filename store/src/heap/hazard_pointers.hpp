// The blocks that this participant is reading in place.
//
// A hold is recorded in its holder's own table, so death undoes it with no repair. The table is
// hashed by block: whoever wants to reuse one reads a single line of each holder's.
//
// [hazard] The reader records its hold, then checks that the block is still the version it wants.
// The reclaimer takes the retired block, then looks for holds. All four steps are sequentially
// consistent, so one of the two sees the other.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "segment/participants.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

class HazardPointers {
 public:
  using Slot = std::uint32_t;

  HazardPointers(const Segment& segment, const Participants& participants);

  /// Records a hold, counting `bytes` against this participant. The table is larger than
  /// `kMaxHeldValues`, so that the library's own brief holds find room.
  [[nodiscard]] std::optional<Slot> take(Ref block, std::size_t bytes) noexcept {
    const Slot first = HazardTable::first_slot(block, 0);
    // [enrolled] Pairs with the release in `search`, so this hold comes after our bit was set.
    if (enrolled_.load(kAcquire) && take_slot(first, block, bytes)) [[likely]]
      return first;
    return search(block, bytes);
  }
  void prefetch(Ref block) const noexcept {
    prefetch_for_writing(&own_.slots[HazardTable::first_slot(block, 0)]);
  }
  void share(Slot slot) noexcept { (*local_)[slot].owners.fetch_add(1, kRelaxed); }
  void release(Slot slot) noexcept;

  [[nodiscard]] std::size_t count() const noexcept { return tally() % kByte; }
  [[nodiscard]] std::size_t bytes() const noexcept { return tally() / kByte; }
  [[nodiscard]] std::size_t bytes_held_in(std::uint32_t participant_slot) const noexcept;

  [[nodiscard]] bool anyone_holds(Ref block) const noexcept;

 private:
  /// `HazardTable::tally` is bytes times this, plus the number of holds.
  static constexpr std::uint64_t kByte = 2 * HazardTable::kSlots;

  struct Local {
    std::atomic<std::uint32_t> owners;
    std::uint32_t bytes;
  };

  std::optional<Slot> search(Ref block, std::size_t bytes) noexcept;
  bool take_slot(Slot slot, Ref block, std::size_t bytes) noexcept {
    Ref empty = 0;
    if (!own_.slots[slot].compare_exchange_strong(empty, block)) return false;  // [hazard]
    (*local_)[slot].owners.store(1, kRelaxed);
    (*local_)[slot].bytes = static_cast<std::uint32_t>(bytes);
    own_.tally.fetch_add(bytes * kByte + 1, kRelaxed);
    return true;
  }
  [[nodiscard]] std::uint64_t tally() const noexcept { return own_.tally.load(kRelaxed); }

  const Segment& segment_;
  const Participants& participants_;
  HazardTable& own_;
  std::unique_ptr<std::array<Local, HazardTable::kSlots>> local_;
  std::atomic<bool> enrolled_ = false;  // In `Header::holders`.
};

/// A hold that lasts for one scope, and counts against no quota.
class ScopedHazardPointer {
 public:
  ScopedHazardPointer(HazardPointers& hazards, Ref block);
  ScopedHazardPointer(const ScopedHazardPointer&) = delete;
  ScopedHazardPointer& operator=(const ScopedHazardPointer&) = delete;
  ~ScopedHazardPointer() { hazards_.release(slot_); }

 private:
  HazardPointers& hazards_;
  HazardPointers::Slot slot_;
};

}  // namespace latchbus::detail
