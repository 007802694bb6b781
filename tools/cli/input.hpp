// Reads files, where the name `-` stands for standard input.
#pragma once

#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools::cli {

/// A fault in a file's contents, reported as `FILE, line N: FAULT`.
struct LineError : std::runtime_error {
  LineError(const std::string& path, std::size_t line, const std::string& fault);
};

/// The exact bytes. Throws if there are more than `limit`.
std::string read_file(const std::string& path,
                      std::size_t limit = std::numeric_limits<std::size_t>::max());

/// The lines as UTF-8, without byte-order marks or surrounding blanks, whether the file was saved
/// as UTF-8 or UTF-16, with LF, CRLF or CR.
std::vector<std::string> read_lines(const std::string& path);

std::string_view trimmed(std::string_view text);

}  // namespace latchbus::tools::cli
