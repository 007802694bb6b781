// Putting stored keys back into a bus, before any key is routed to a log.
//
// The bus may be running already. A key that has been written in it keeps that later value, under a
// number above the stored one. But a default, which was written only because the key was absent,
// gives way to the stored value.
#pragma once

#include "context/context.hpp"
#include "log/store.hpp"

namespace latchbus::detail {

class EarlyWrites;

/// Stands as the writer of a value that was restored. No participant has it.
inline constexpr ParticipantId kNoWriter = 0;

/// False if some key now differs from what the log has for it. `early` is null for a new bus.
bool restore_keys(Context& bus, Store& store, const Catalog& catalog, EarlyWrites* early);

/// Once keys are routed: whether any that is stored has been written other than by restoring.
bool has_unrestored_stored_keys(const Context& bus) noexcept;

}  // namespace latchbus::detail
