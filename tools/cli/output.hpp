// Standard output, where a failed write is an error, and standard error.
#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace latchbus::tools::cli {

/// Whoever read standard output has gone, as `head` does when it has had enough.
struct OutputClosed : std::exception {};

/// Buffers until `flush`. Throws `OutputClosed` or `std::system_error` if a write fails.
class Output {
 public:
  /// Readies the process's standard streams, so make it before any file is opened.
  Output();

  void write(std::string_view bytes);
  void line(std::string_view text);
  void flush();
  /// Drops what a failed write left in the buffer.
  void discard() { buffer_.clear(); }

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }

 private:
  std::string buffer_;
  bool is_terminal_;
};

/// A failure is ignored, since there is nowhere left to report it.
void write_to_standard_error(std::string_view bytes);

/// Prints one line on standard error, after the program's name.
void report(std::string_view message);

}  // namespace latchbus::tools::cli
