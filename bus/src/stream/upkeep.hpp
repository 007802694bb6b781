// The store's housekeeping: syncing, retention and compaction. It waits for the disk, so it has a
// thread apart from the patrols. Processes take turns, and none holds a lock while it syncs.
#pragma once

#include "attachment.hpp"
#include "disk/archive.hpp"

namespace latchbus::detail {

/// Does what is due, and returns how soon there may be more. A failure is left for a later round,
/// or for the call that meets it.
Duration keep_store(Attachment& bus) noexcept;

/// For an attachment that is closing, and may be the last: does it all now.
void keep_store_finally(Attachment& bus) noexcept;

/// Syncs the logs and applies their retention, if the interval has passed.
void sync_if_due(Attachment& bus);

/// For a stream that is being opened: drops what has grown too old since anyone last looked.
void catch_up_on_age(Archive& archive, const Log& log) noexcept;

/// Syncs every log and durable. It tries them all, and then throws the first failure.
void sync_store(Attachment& bus);

}  // namespace latchbus::detail
