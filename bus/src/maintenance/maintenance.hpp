// The work that no daemon is there to do. Any process does it, and any number may at once: each
// step is a compare-exchange that names what it expects, or is done under a lock that is only
// tried.
#pragma once

#include "context/context.hpp"

namespace latchbus::detail {

inline constexpr Duration kMaintenanceInterval = std::chrono::milliseconds(64);

/// Up to this many, a maintenance pass is cheap enough for every opener to make one.
inline constexpr std::uint32_t kFewParticipants = 128;

enum class Effort : std::uint8_t {
  routine,   ///< Costs little however much stalled subscribers keep.
  thorough,  ///< Leaves nothing that could be freed.
};

enum class Liveness : std::uint8_t {
  check,
  as_recorded,  ///< The caller knows of no death that has not been recorded.
};

/// Whether a maintenance pass is due, and is the caller's to make.
bool take_turn(const Context& bus);

/// Cleans up after the dead, reclaims replaced values, and expires old ones. It never waits, and
/// vets the links that it follows, so it is all that opening or checking a bus may do.
void maintain_safely(Context& bus, Effort effort = Effort::routine,
                     Liveness liveness = Liveness::check);

/// Also drops some erased keys, for which it trusts the bus as a publisher does.
void maintain(Context& bus, Effort effort = Effort::routine, Liveness liveness = Liveness::check);

/// Cleans up after the dead alone, for all that are known to be gone. False if it must be done
/// again.
bool clean_up_after_the_gone(Context& bus);

}  // namespace latchbus::detail
