// Dropping what a stream need no longer keep. It takes no lock, and any number may do it at once.
#pragma once

#include "log/store.hpp"

namespace latchbus::detail {

/// Drops what is acknowledged or old, and enough to leave `headroom` within the stream's bytes, as
/// far as its options allow.
void apply_retention(Store& store, const Log& log, std::size_t headroom);

/// The same as routine work, which costs next to nothing while there is none to do.
void keep_within_limits(Store& store, const Log& log);
/// The part of that which falls due though nothing happens, and so while no process is there.
void keep_within_age(Store& store, const Log& log);

}  // namespace latchbus::detail
