// Giving a bus its store directory, and the calls that work on a directory with no bus.
#pragma once

#include <filesystem>

#include "context/context.hpp"
#include "segment/unfinished_bus.hpp"

namespace latchbus::detail {

/// Throws `Errc::invalid_argument` for options that no bus could apply.
void validate_store_options(const BusOptions& options);

/// If the bus is absent and is to have a store, given or remembered, creates it for
/// `attach_store` to finish. `options` then names that store.
std::unique_ptr<UnfinishedBus> create_bus_for_store(std::string_view name, BusOptions& options);

/// Applies an opener's `store_dir` and `sync_interval`. The first to bring a directory recovers its
/// logs and restores its keys; the rest check that it is the same one. `created` may be null.
void attach_store(Context& bus, const BusOptions& options, UnfinishedBus* created);

/// Deletes a store that no bus has. Fine if there is none.
void destroy_store(const std::filesystem::path& store_dir, Duration timeout);

}  // namespace latchbus::detail
