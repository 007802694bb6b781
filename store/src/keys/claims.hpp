// Open publishers' claims, which fix a key's type and keep it from being dropped.
//
// An exclusive publisher's claim is the key's `claim` word. Any other's is a block whose state
// names both the key and the participant, so there may be any number, and a death undoes its own
// alone. The word then points at one of them, which spares a search while that one lasts.
//
// A publisher with a key template claims no key. Its block names key 0, and has the template.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "heap/heap.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

/// Hears of publishers as they open and close, but not of their deaths.
class ClaimObserver {
 public:
  /// Under the lock of a key that had no publisher. The time is from before it had one.
  virtual void on_first_claim(const Key& key, std::uint64_t time_ns) noexcept = 0;
  /// The key may have other publishers, or have been dropped.
  virtual void on_release(const Key& key) noexcept = 0;
  virtual void on_template_claim(TypeId type) noexcept = 0;
  virtual void on_template_release() noexcept = 0;

 protected:
  ~ClaimObserver() = default;
};

/// An open publisher, as any process can list it.
struct OpenPublisher {
  ParticipantId owner = 0;
  std::string key;  ///< Or its template.
  TypeId type = 0;
  bool is_exclusive = false;
  bool has_template = false;
};

class Claims {
 public:
  Claims(const Segment& segment, const Participants& participants, const Heap& heap,
         ClaimObserver& observer) noexcept
      : segment_(segment), participants_(participants), heap_(heap), observer_(observer) {}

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
  /// Whether the key has ever had a publisher.
  [[nodiscard]] static bool was_claimed(const Key& key) noexcept {
    return key.cell().claim.load() != 0;
  }

  /// Under the lock of a key that has no exclusive publisher. `spare` is a block that this
  /// participant has taken, which becomes the claim. With none, the claim is exclusive.
  void add(const Key& key, const Block& spare) const noexcept;
  /// The claim of a publisher with a key template. None if the bus has no room.
  [[nodiscard]] Block add_template(std::string_view text, TypeId type) const noexcept;
  /// Needs no lock. A template's claim has no key.
  void release(const Key& key, const Block& claim) const noexcept;

  /// The publishers of the living, in no order. The first leaves out those with a template.
  [[nodiscard]] std::vector<OpenPublisher> list_keys() const;
  [[nodiscard]] std::vector<OpenPublisher> list_templates() const;

 private:
  static constexpr std::uint32_t kExclusive = std::uint32_t{1} << 31;

  /// A claim that is not exclusive, or 0.
  [[nodiscard]] Ref find(const Key& key) const noexcept;

  const Segment& segment_;
  const Participants& participants_;
  const Heap& heap_;
  ClaimObserver& observer_;
};

}  // namespace latchbus::detail
