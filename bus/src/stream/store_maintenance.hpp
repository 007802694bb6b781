// The store's housekeeping: syncing, retention and compaction. It waits for the disk, so it has a
// thread apart from the maintenance passes. Processes take turns, and none holds a lock while it
// syncs.
#pragma once

#include "context/context.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

/// Does what is due, and returns how soon there may be more. A failure is left for a later round,
/// or for the call that meets it.
Duration maintain_store(Context& bus) noexcept;

/// For an attachment that is closing, and may be the last: does it all now.
void finish_store_maintenance(Context& bus) noexcept;

/// Syncs the logs and applies their retention, if the interval has passed.
void sync_if_due(Context& bus);

/// For a stream that is being opened: drops what has grown too old since anyone last looked.
void catch_up_on_age(Store& store, const Log& log) noexcept;

/// Syncs every log and durable. It tries them all, and then throws the first failure.
void sync_store(Context& bus);
/// The same for the logs that this attachment has written to or consumed.
void sync_own_logs(Context& bus);

}  // namespace latchbus::detail
