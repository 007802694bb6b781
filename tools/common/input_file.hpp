// Reads files, where the name `-` stands for standard input.
#pragma once

#include <cstddef>
#include <string>

#include <latchbus/types.hpp>

namespace latchbus::tools {

/// What a message calls the file.
std::string input_name(const std::string& path);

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

/// The exact bytes. Throws if there are more than `limit`, which for a plain file is before it
/// reads.
std::string read_file(const std::string& path, std::size_t limit = kMaxValueBytes);

}  // namespace latchbus::tools
