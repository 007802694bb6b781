// The descriptions of the types that a store's records name. Each is a file named for its tag, so
// any number of processes may save the same one at once.
#pragma once

#include <optional>
#include <vector>

#include <latchbus/describe.hpp>

#include "log/disk.hpp"

namespace latchbus::detail {

std::string type_file(TypeTag tag);

/// Returns once the description would survive a power cut.
void save_type(const Disk& disk, const Schema& schema);

/// Empty if the store does not have it. Throws `Errc::damaged` if it is overwritten.
std::optional<Schema> load_type(const Disk& disk, TypeTag tag);
/// For a type that a record names, so that it is damage if it is missing. Empty only if a salvage
/// has given it up.
std::optional<Schema> load_named_type(const Disk& disk, TypeTag tag);

/// All that the store has.
std::vector<Schema> load_types(const Disk& disk);

/// With nobody using the store: deletes what deaths left half written.
void purge_type_drafts(const Disk& disk);

}  // namespace latchbus::detail
