// Closing the channels that are of no more use, and freeing those that have been read.
//
// A writer whose channel is closed just makes another, so no step here delays one.
#pragma once

#include "context/context.hpp"

namespace latchbus::detail {

/// Takes a key's lock and lets it go, which ends a bias and repairs after the dead. False if it
/// cannot. A dead writer's slot, if given, is then no longer busy in that key.
bool pass_through_lock(Context& bus, const Key& key, WriterSlot* dead = nullptr);

/// Ends the biases that are wanted back, idle, or of the dead. False if one of the dead's is left.
bool maintain_biases(Context& bus) noexcept;

/// It takes the set-up lock only if there is work, and then only if it is free.
void maintain_channels(Context& bus);

}  // namespace latchbus::detail
