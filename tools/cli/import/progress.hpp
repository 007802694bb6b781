// A line on standard error that shows how far a long job has got, if that is a terminal.
#pragma once

#include <string_view>

#include <latchbus/types.hpp>

#include "line_reader.hpp"

namespace latchbus::tools::cli {

class Progress {
 public:
  explicit Progress(const LineReader& lines);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Cheap enough to call for every line.
  void show(std::string_view activity);
  void clear();

 private:
  const LineReader& lines_;
  bool is_terminal_;
  bool is_shown_ = false;
  Clock::time_point due_;
};

}  // namespace latchbus::tools::cli
