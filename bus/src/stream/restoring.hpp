// Putting stored keys back into a bus, before any key is routed to a log.
//
// The bus may be running already. A key that has been written in it keeps that later value, under a
// number above the stored one.
#pragma once

#include "context/context.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

/// False if some key now differs from what the log has for it.
bool restore_keys(Context& bus, Store& store, const Catalog& catalog);

/// Once keys are routed: whether any that is stored has been written other than by restoring.
bool has_unrestored_stored_keys(const Context& bus) noexcept;

}  // namespace latchbus::detail
