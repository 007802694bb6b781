#include "import/progress.hpp"

#include <string>

namespace latchbus::tools::cli {

void Progress::show(std::string_view activity) {
  if (!status_.is_due()) return;
  std::string text = std::string(activity) + " line " + std::to_string(lines_.number());
  if (lines_.is_file()) {
    text += " (" + std::to_string(static_cast<int>(100 * lines_.fraction_read())) + "%)";
  }
  status_.show(text);
}

}  // namespace latchbus::tools::cli
