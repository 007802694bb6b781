// One change to one key, under its lock: checked, committed, and told to its subscribers.
//
// Everything that can fail comes before the commit. Everything after it can be redone from the key
// itself, which is what `repair_key` does for a writer that died. For a key that goes to disk the
// commit is an append: see stream/appending.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "attachment.hpp"

namespace latchbus::detail {

class Shortcut;

inline constexpr std::uint32_t kExclusive = std::uint32_t{1} << 31;  // In `KeyCell::claim`.

/// A change that is ready to commit.
struct Draft {
  Version version{};  ///< All but its time. `absent` is an erase.
  std::span<const std::byte> bytes;
  Block block;  ///< Taken by this participant, and filled. The commit links it.
  std::optional<Seq> expected;
  bool holds_claim = false;  ///< It is the exclusive publisher's, or an expiry.
  bool backpressure = false;
  bool skip_unchanged = false;
  bool awaits_sync = true;  ///< Where a log has `Sync::always`.
  bool defers_wakes = false;
  LaneHint* hint = nullptr;      ///< Set to a lane that the commit pushes into.
  Shortcut* shortcut = nullptr;  ///< Taught the way, if the next publish could take it.
};

/// A bus with no store never reads the route, which is on a cache line of its own.
inline bool goes_to_disk(const Attachment& bus, const Key& key) noexcept {
  return bus.header().store_control.load() != 0 && key.route().bits != 0;
}

/// None of these waits for a lock. `Draft::block` is cleared if the key now owns it.
Outcome commit(Attachment& bus, Writer& writer, const Key& key, Draft& draft) noexcept;

/// Gives a key that is still at `expected` a version with the draft's own time, and a number of at
/// least `least`. It goes to no log and no queue, and the key starts its history anew.
Outcome commit_restored(Attachment& bus, Writer& writer, const Key& key, Draft& draft, Seq expected,
                        Seq least) noexcept;

/// Opens a publisher on the key, which fixes the key's type and keeps it from being dropped.
Outcome claim_key(Attachment& bus, Writer& writer, const Key& key, TypeId type,
                  bool exclusive) noexcept;
void release_claim(const Attachment& bus, const Key& key, bool exclusive) noexcept;
/// Whether a living participant has a publisher open on the key.
bool is_claimed(const Attachment& bus, const KeyCell& cell) noexcept;

/// Takes the key's lock, first repairing the key if its holder is known to be gone.
Outcome lock_key(Attachment& bus, Writer& writer, const Key& key) noexcept;

}  // namespace latchbus::detail
