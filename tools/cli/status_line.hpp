// A line on standard error that is drawn again and again, if that is a terminal.
#pragma once

#include <cstddef>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::tools::cli {

class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  /// Whether it is time to draw it again. Cheap enough to ask for every record.
  [[nodiscard]] bool is_due() const { return is_terminal_ && Clock::now() >= due_; }
  /// Takes ASCII, and cuts it to the terminal's width.
  void show(std::string_view text);
  void clear();

 private:
  bool is_terminal_;
  bool is_shown_ = false;
  Clock::time_point due_;
};

}  // namespace latchbus::tools::cli
