// One change to one key, under its lock: checked, committed, and told to its subscribers.
//
// Everything that can fail comes before the commit. Everything after it can be redone from the key
// itself, which is what `repair_key` does for a writer that died. For a key that goes to disk the
// commit is an append: see appending.hpp.
#pragma once

#include <cstdint>

#include "keys/history.hpp"
#include "publish/draft.hpp"

namespace latchbus::detail {

/// None of these waits for a lock. `Draft::block` is cleared if the key now owns it.
Status commit(Context& bus, Writer& writer, const Key& key, Draft& draft) noexcept;

/// The two halves of `commit`, for a draft that depends on what the key holds. `enter_key` takes
/// the lock, and whoever does not then commit unlocks the key and calls `Writer::leave`.
Status enter_key(Context& bus, Writer& writer, const Key& key, bool holds_claim) noexcept;
Status commit_entered(Context& bus, Writer& writer, const Key& key, Draft& draft,
                      std::uint64_t now) noexcept;

/// Under the key's lock: whether its claims and its type allow the draft, and its history has room.
Status check_write(const Context& bus, const Key& key, const Draft& draft) noexcept;

/// Whether `check_write` would surely pass, and the key has no history or log to keep.
inline bool is_plain(const Context& bus, const Key& key, const Draft& draft) noexcept {
  const KeyCell& cell = key.cell();
  return draft.version.present() && !draft.expected && !draft.skip_unchanged &&
         cell.type.load(kRelaxed) == draft.version.type &&
         (draft.holds_claim || bus.cache.claims.exclusive_owner(key) == 0) &&
         !HistoryWriter::applies_to(cell) && !goes_to_disk(bus, key);
}

/// Gives a key that is still at `expected` a version with the draft's own time, and a number of at
/// least `least`. It goes to no log and no queue, and the key starts its history anew.
Status commit_restored(Context& bus, Writer& writer, const Key& key, Draft& draft, Seq expected,
                       Seq least) noexcept;

/// Opens a publisher on the key, which fixes the key's type and keeps it from being dropped.
/// `claim` is as for `Claims::add`.
Status claim_key(Context& bus, Writer& writer, const Key& key, TypeId type,
                 const Block& claim) noexcept;

/// Takes the key's lock, first ending its bias, or repairing the key if its holder is known to be
/// gone.
Status lock_key(Context& bus, Writer& writer, const Key& key) noexcept;

/// Frees the logs that the dead had locked. The caller has no lock. Throws if it cannot open one.
void release_orphaned_logs(Context& bus);

}  // namespace latchbus::detail
