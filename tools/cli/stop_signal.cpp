#include "stop_signal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

volatile std::sig_atomic_t was_requested = 0;
int wake_descriptor = -1;
int unwritable_descriptor = -1;

void request_stop(int /*signal*/) {
  const int saved_errno = errno;
  was_requested = 1;
  eventfd_write(wake_descriptor, 1);
  if (unwritable_descriptor >= 0) dup2(unwritable_descriptor, STDOUT_FILENO);
  errno = saved_errno;
}

int checked(int descriptor) {
  if (descriptor >= 0) return descriptor;
  throw std::system_error(errno, std::generic_category(), "cannot prepare for signals");
}

}  // namespace

void catch_stop_signals(OutputOnStop output) {
  wake_descriptor = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (output == OutputOnStop::cut) {
    unwritable_descriptor = checked(open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
  struct sigaction action{};
  action.sa_handler = request_stop;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool stop_was_requested() { return was_requested != 0; }

void wait_for(int descriptor, Duration timeout) {
  // Asking nothing of standard output still reports that its other end has closed.
  std::array<pollfd, 3> sources{
      {{STDOUT_FILENO, 0, 0}, {descriptor, POLLIN, 0}, {wake_descriptor, POLLIN, 0}}};
  timeout = std::max(timeout, Duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), (timeout - seconds).count()};
  if (ppoll(sources.data(), sources.size(), &limit, nullptr) < 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "cannot wait");
  }
  if (sources.front().revents != 0) throw OutputClosed();
}

}  // namespace latchbus::tools::cli
