#include "import/progress.hpp"

#include <unistd.h>

#include <utility>

#include "output.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
constexpr Duration kPeriod = std::chrono::milliseconds(100);

}  // namespace

Progress::Progress(const LineReader& lines)
    : lines_(lines), is_terminal_(isatty(STDERR_FILENO) == 1) {}

void Progress::show(std::string_view activity) {
  if (!is_terminal_ || Clock::now() < due_) return;
  due_ = Clock::now() + kPeriod;
  std::string text(kClearLine);
  text.append(activity).append(" line ").append(std::to_string(lines_.number()));
  if (lines_.is_file()) {
    text += " (" + std::to_string(static_cast<int>(100 * lines_.fraction_read())) + "%)";
  }
  write_to_standard_error(text);
  is_shown_ = true;
}

void Progress::clear() {
  if (std::exchange(is_shown_, false)) write_to_standard_error(kClearLine);
}

}  // namespace latchbus::tools::cli
