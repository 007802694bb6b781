#include "follow.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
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

OutputReader::OutputReader() {
  struct stat found{};
  fstat(STDOUT_FILENO, &found);
  is_pipe_ = S_ISFIFO(found.st_mode);
  is_socket_ = S_ISSOCK(found.st_mode);
}

void OutputReader::wait_until_read() const {
  if (!is_pipe_ && !is_socket_) return;
  const auto events = [] {
    pollfd state{STDOUT_FILENO, 0, 0};
    poll(&state, 1, 0);
    return state.revents;
  };
  for (;;) {
    // Before the count, since a reader may take the line and then go at once.
    const bool has_gone = events() != 0;
    int unread = 0;
    if (ioctl(STDOUT_FILENO, is_pipe_ ? FIONREAD : SIOCOUTQ, &unread) != 0) throw OutputClosed();
    // A socket that is closed with unread data drops it, and has an error.
    if (is_socket_ && (events() & POLLERR) != 0) throw OutputClosed();
    if (unread == 0) return;
    if (has_gone || stop_was_requested()) throw OutputClosed();
    // A pipe of one page is writable only when it is empty. Nothing else has an event for that.
    if (is_pipe_ && fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1) > 0) {
      wait_or_stop({{STDOUT_FILENO, POLLOUT, 0}}, std::chrono::seconds(1));
    } else {
      wait_or_stop({{STDOUT_FILENO, 0, 0}}, std::chrono::milliseconds(1));
    }
  }
}

}  // namespace latchbus::tools::cli
