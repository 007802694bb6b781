// Turns SIGINT and SIGTERM into a request to stop, for the rest of the process's life.
#pragma once

#include <cstdint>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

/// What a request to stop does to standard output. A write to a full pipe might never end, even
/// one that has yet to begin; once the output is `cut`, it fails instead.
enum class OutputOnStop : std::uint8_t { kept, cut };

void catch_stop_signals(OutputOnStop output);
bool stop_was_requested();

/// Waits until `descriptor` is readable, the time is up, or any signal comes. It may be -1. Throws
/// `OutputClosed` if whoever reads standard output goes.
void wait_for(int descriptor, Duration timeout);

}  // namespace latchbus::tools::cli
