#include "status_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr Duration kRedrawPeriod = std::chrono::milliseconds(100);

}  // namespace

StatusLine::StatusLine() : is_terminal_(isatty(STDERR_FILENO) == 1) {}

void StatusLine::show(std::string_view text) {
  due_ = Clock::now() + kRedrawPeriod;
  // A job in the background would draw over the shell's prompt.
  if (const pid_t owner = tcgetpgrp(STDERR_FILENO); owner > 0 && owner != getpgrp()) {
    is_shown_ = false;
    return;
  }
  // A line that wraps cannot be cleared.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    text = text.substr(0, size.ws_col - 1U);
  }
  write_to_standard_error(std::string(kClearLine).append(text));
  is_shown_ = true;
}

void StatusLine::clear() {
  if (std::exchange(is_shown_, false)) write_to_standard_error(kClearLine);
}

}  // namespace latchbus::tools::cli
