// The loop of the commands that print what arrives.
#pragma once

#include <functional>

#include "commands.hpp"

namespace latchbus::tools::cli {

struct Feed {
  /// Readable when there may be more. With -1, the feed ends once nothing is ready.
  int descriptor = -1;
  /// Prints and flushes one item, if one is ready.
  std::function<bool()> print_next;
  /// While this holds, a time-out does not cut short what is ready.
  std::function<bool()> is_catching_up;
};

/// Ends when it has printed `request.count` items, its reader goes, or it is told to stop. Throws
/// `NotThere` once `request.timeout` is up. Call `catch_stop_signals` first.
void follow(const Feed& feed, const Request& request, Output& output);

/// Waits until `descriptor` is readable, the time is up, or any signal comes. It may be -1. Throws
/// `OutputClosed` if whoever reads standard output goes.
void wait_for(int descriptor, Duration timeout);

}  // namespace latchbus::tools::cli
