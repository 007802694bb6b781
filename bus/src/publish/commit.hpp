// One change to one key, under its lock: checked, committed, and told to its subscribers.
//
// Everything that can fail comes before the commit. Everything after it can be redone from the key
// itself, which is what `repair_key` does for a writer that died. For a key that goes to disk the
// commit is an append: see appending.hpp.
#pragma once

#include <cstdint>

#include "publish/draft.hpp"

namespace latchbus::detail {

/// None of these waits for a lock. `Draft::block` is cleared if the key now owns it.
Status commit(Context& bus, Writer& writer, const Key& key, Draft& draft) noexcept;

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
