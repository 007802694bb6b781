// The one lock that set-up calls share, and the structures that it guards.
//
// Readers and writers of existing keys never take it. Its holder notes what it is about to change,
// and each new holder first settles whatever the notes show was left half done. No hold does more
// than a `Slice` of work.
#pragma once

#include <atomic>

#include "heap/heap.hpp"
#include "segment/participants.hpp"

namespace latchbus::detail {

class SetupLock {
 public:
  SetupLock(const Segment& segment, const Participants& participants, const Heap& heap) noexcept
      : segment_(segment), participants_(participants), heap_(heap) {}

  /// Returns 0 on success, and otherwise the holder. It takes over from one that is known to be
  /// gone, and makes no system call.
  [[nodiscard]] ParticipantId try_lock() const noexcept;
  void unlock() const noexcept { state().holder.store(0); }
  /// Between two slices: lets any that are waiting for the lock have it first.
  void give_way() const noexcept;
  /// False if it stays taken for that long. It makes no system call.
  bool spin_until_free(Duration timeout) const noexcept;

  [[nodiscard]] const Heap& heap() const noexcept { return heap_; }

  // The rest is for the holder.

  /// Points a link at a block that this participant has taken and filled, or at none, and frees the
  /// block that it named before.
  void replace(std::atomic<Ref>& link, const Block& block) const noexcept;
  /// Empties a link, and takes the block that it named.
  [[nodiscard]] Block take_from(std::atomic<Ref>& link) const noexcept;

  [[nodiscard]] BlockState as_parent(const std::atomic<Ref>& link) const noexcept {
    return {Role::structure, segment_.offset_of(&link)};
  }

 private:
  [[nodiscard]] SetupState& state() const noexcept { return segment_.header().setup; }
  void settle_link() const noexcept;

  const Segment& segment_;
  const Participants& participants_;
  const Heap& heap_;
};

}  // namespace latchbus::detail
