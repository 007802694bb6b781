#include "bridge/program.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <string>

#include "bridge/options.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"

namespace latchbus::bridge {

void log(std::string_view text) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, tools::printable(text).c_str());
}

int run_program(const std::function<void()>& body) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    tools::catch_stop_signals();
    body();
    return 0;
  } catch (const UsageError& error) {
    log(std::string(error.what()) + " (see --help)");
  } catch (const std::exception& error) {
    log(error.what());
  }
  return kFailureStatus;
}

}  // namespace latchbus::bridge
