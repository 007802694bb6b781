#include "bridge/program.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>
#include <system_error>
#include <vector>

#include "bridge/arguments.hpp"
#include "common/text.hpp"

namespace latchbus::bridge {
namespace {

int open_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const int descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "signalfd");
  return descriptor;
}

}  // namespace

void log(std::string_view text) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, tools::printable(text).c_str());
}

int run_program(const std::function<void()>& body) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    body();
    return 0;
  } catch (const UsageError& error) {
    log(std::string(error.what()) + " (see --help)");
  } catch (const std::exception& error) {
    log(error.what());
  }
  return kFailureStatus;
}

StopSignal::StopSignal() : descriptor_(open_signals()) {}

StopSignal::~StopSignal() { close(descriptor_); }

void StopSignal::wait(Duration timeout, std::span<const pollfd> others) {
  std::vector<pollfd> all(others.begin(), others.end());
  all.push_back({descriptor_, POLLIN, 0});
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  poll(all.data(), all.size(), static_cast<int>(milliseconds));
  signalfd_siginfo signal{};
  if (all.back().revents != 0 && read(descriptor_, &signal, sizeof signal) > 0) received_ = true;
}

}  // namespace latchbus::bridge
