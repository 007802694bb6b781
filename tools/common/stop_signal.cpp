#include "common/stop_signal.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

namespace latchbus::tools {
namespace {

std::atomic<int> received_signal = 0;
pid_t catching_process = 0;
int wake_descriptor = -1;
int unwritable_descriptor = -1;

void request_stop(int signal) {
  if (getpid() != catching_process) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  const int saved_errno = errno;
  received_signal = signal;
  eventfd_write(wake_descriptor, 1);
  if (unwritable_descriptor >= 0) dup2(unwritable_descriptor, STDOUT_FILENO);
  errno = saved_errno;
}

int checked(int descriptor) {
  if (descriptor >= 0) return descriptor;
  throw std::system_error(errno, std::generic_category(), "cannot prepare for signals");
}

void catch_signal(int signal) {
  if (wake_descriptor < 0) wake_descriptor = checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  catching_process = getpid();
  struct sigaction action{};
  action.sa_handler = request_stop;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals(OutputOnStop output) {
  if (output == OutputOnStop::cut) {
    unwritable_descriptor = checked(open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
  catch_signal(SIGINT);
  catch_signal(SIGTERM);
}

bool stop_was_requested() { return received_signal != 0; }

std::vector<pollfd> wait_or_stop(std::vector<pollfd> sources, Duration timeout) {
  sources.push_back({wake_descriptor, POLLIN, 0});
  timeout = std::max(timeout, Duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), (timeout - seconds).count()};
  if (ppoll(sources.data(), sources.size(), &limit, nullptr) < 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "cannot wait");
  }
  // A program that goes on to finish its work can then wait again.
  if (eventfd_t count = 0; sources.back().revents != 0) eventfd_read(wake_descriptor, &count);
  sources.pop_back();
  return sources;
}

DeferredStop::DeferredStop() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction& earlier = earlier_actions_[signal];
    sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) catch_signal(signal);
  }
}

DeferredStop::~DeferredStop() {
  for (const auto& [signal, action] : earlier_actions_) sigaction(signal, &action, nullptr);
  if (stop_was_requested()) std::raise(received_signal);
}

int DeferredStop::descriptor() { return wake_descriptor; }

}  // namespace latchbus::tools
