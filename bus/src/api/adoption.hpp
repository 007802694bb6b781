// Giving a bus its store directory, and the calls that work on a directory with no bus.
#pragma once

#include <filesystem>

#include "context/context.hpp"

namespace latchbus::detail {

/// Applies an opener's `store_dir` and `sync_interval`. The first to bring a directory recovers its
/// logs and restores its keys; the rest check that it is the same one.
void attach_store(Context& bus, const BusOptions& options);

/// Throws `Errc::invalid_argument` for options that no bus could apply.
void validate_store_options(const BusOptions& options);

/// If there is no such bus yet, throws what `attach_store` could be seen to throw, so that none is
/// made in vain. It changes nothing, and reads no log.
void vet_store_for_new_bus(std::string_view name, const BusOptions& options);

/// Deletes a store that no bus has. Fine if there is none.
void destroy_store(const std::filesystem::path& store_dir, Duration timeout);

}  // namespace latchbus::detail
