#include "follow.hpp"

#include <unistd.h>

#include <system_error>

#include "common/quantities.hpp"
#include "common/stop_signal.hpp"

namespace latchbus::tools::cli {

void follow(const Feed& feed, const Request& request, Output& output) try {
  const Clock::time_point start = Clock::now();
  std::uint64_t printed = 0;
  while (printed != request.count && !stop_was_requested()) {
    const bool was_ready = feed.print_next();
    if (was_ready ? ++printed == request.count : feed.descriptor < 0) return;
    const Duration time_left = request.timeout - (Clock::now() - start);
    if (time_left <= Duration::zero() && !(was_ready && feed.is_catching_up())) {
      throw NotThere("timed out after " + seconds_text(request.timeout) + " s");
    }
    if (!was_ready) wait_for(feed.descriptor, time_left);
  }
} catch (const OutputClosed&) {
  output.discard();  // This is how `latchbus sub … | head` is meant to end.
} catch (const std::system_error&) {
  if (!stop_was_requested()) throw;
  output.discard();
}

void wait_for(int descriptor, Duration timeout) {
  // Asking nothing of standard output still reports that its other end has closed.
  const auto ready = wait_or_stop({{STDOUT_FILENO, 0, 0}, {descriptor, POLLIN, 0}}, timeout);
  if (ready.front().revents != 0) throw OutputClosed();
}

}  // namespace latchbus::tools::cli
