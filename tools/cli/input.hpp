// Reads files, where the name `-` stands for standard input.
#pragma once

#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

/// `FILE, line N: TEXT`.
std::string at_line(const std::string& path, std::size_t line, const std::string& text);

/// A fault in a file's contents.
struct LineError : std::runtime_error {
  LineError(const std::string& path, std::size_t line, const std::string& fault)
      : std::runtime_error(at_line(path, line, fault)) {}
};

struct NotText : LineError {
  NotText(const std::string& path, std::size_t line, bool has_nul)
      : LineError(path, line,
                  std::string("this is not UTF-8 or UTF-16 text") +
                      (has_nul ? ": it has a NUL byte" : ". Save the file as UTF-8")) {}
};

/// An open file. Failures are `std::system_error`s that name it.
class Input {
 public:
  explicit Input(std::string path);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// Waits for some more bytes. False at the end.
  bool append_to(std::string& bytes) const;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  std::string path_;
  int descriptor_;
};

/// The exact bytes. Throws if there are more than `limit`.
std::string read_file(const std::string& path,
                      std::size_t limit = std::numeric_limits<std::size_t>::max());

/// All that a `LineReader` gives, without surrounding blanks.
std::vector<std::string> read_lines(const std::string& path);

std::string_view trimmed(std::string_view text);

}  // namespace latchbus::tools::cli
