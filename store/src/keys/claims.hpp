// Open publishers' claims, which fix a key's type and keep it from being dropped.
//
// An exclusive publisher's claim is the key's `claim` word. Any other's is a block whose state
// names both the key and the participant, so there may be any number, and a death undoes its own
// alone. The word then points at one of them, which spares a search while that one lasts.
#pragma once

#include "heap/heap.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

class Claims {
 public:
  Claims(const Participants& participants, const Heap& heap) noexcept
      : participants_(participants), heap_(heap) {}

  /// The living participant that has an exclusive publisher on the key, or 0.
  [[nodiscard]] ParticipantId exclusive_owner(const Key& key) const noexcept {
    const std::uint32_t claim = key.cell().claim.load();
    const bool is_in_force =
        (claim & kExclusive) != 0 && !participants_.is_gone(claim & ~kExclusive);
    return is_in_force ? claim & ~kExclusive : 0;
  }
  /// Whether a living participant has any publisher open on the key.
  [[nodiscard]] bool is_claimed(const Key& key) const noexcept {
    return exclusive_owner(key) != 0 || find(key) != 0;
  }

  /// Under the lock of a key that has no exclusive publisher. `spare` is a block that this
  /// participant has taken, which becomes the claim. With none, the claim is exclusive.
  void add(const Key& key, const Block& spare) const noexcept;
  /// Needs no lock.
  void release(const Key& key, const Block& claim) const noexcept;

 private:
  static constexpr std::uint32_t kExclusive = std::uint32_t{1} << 31;

  /// A claim that is not exclusive, or 0.
  [[nodiscard]] Ref find(const Key& key) const noexcept;

  const Participants& participants_;
  const Heap& heap_;
};

}  // namespace latchbus::detail
