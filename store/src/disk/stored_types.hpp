// The descriptions of the types that a store's records name. Each is a file named for its tag, so
// any number of processes may save the same one at once.
#pragma once

#include <optional>

#include <latchbus/describe.hpp>

#include "disk/disk.hpp"

namespace latchbus::detail {

/// Returns once the description would survive a power cut.
void save_type(const Disk& disk, const Schema& schema);

/// Empty if the store does not have it. Throws `Errc::damaged` if it is overwritten.
std::optional<Schema> load_type(const Disk& disk, TypeTag tag);

/// With nobody using the store: deletes what deaths left half written.
void purge_type_drafts(const Disk& disk);

}  // namespace latchbus::detail
