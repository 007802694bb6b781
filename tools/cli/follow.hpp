// The loop of the commands that print what arrives.
#pragma once

#include <functional>

#include "commands.hpp"

namespace latchbus::tools::cli {

struct Feed {
  /// Readable when there may be more. With -1, the feed ends once nothing is ready.
  int descriptor = -1;
  /// Deals with one item, and flushes what it prints, if one is ready.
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

/// Whoever is at the other end of standard output.
class OutputReader {
 public:
  OutputReader();

  /// For a pipe or a socket, waits until the reader has taken all that was written. Throws
  /// `OutputClosed` if the reader goes first, or this program is told to stop.
  void wait_until_read() const;

 private:
  bool is_pipe_ = false;
  bool is_socket_ = false;
};

}  // namespace latchbus::tools::cli
