// The life of one process in the storm.
#pragma once

#include <cstdint>

#include "storm/ledger.hpp"

namespace latchbus::test {

/// Plays a role drawn from the seed until a SIGKILL that it has set for itself. It may first stop
/// itself, and is then killed a moment after it is resumed. Returns only on a fault.
void live_and_die(BusOptions options, Ledger& ledger, Ledger::Worker& own, std::uint64_t seed);

}  // namespace latchbus::test
