// Shows how far an import has got, if standard error is a terminal.
#pragma once

#include <string_view>

#include "line_reader.hpp"
#include "status_line.hpp"

namespace latchbus::tools::cli {

class Progress {
 public:
  explicit Progress(const LineReader& lines) : lines_(lines) {}

  /// Cheap enough to call for every line.
  void show(std::string_view activity);
  void clear() { status_.clear(); }

 private:
  const LineReader& lines_;
  StatusLine status_;
};

}  // namespace latchbus::tools::cli
