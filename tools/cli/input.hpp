// Reads lines of text, and names those that are at fault.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/input_file.hpp"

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

/// For files of short lines: gives `use` each that is not blank, without the blanks around it.
/// Throws `LineError` at a line of over 1 MiB, and in place of a `std::runtime_error` from `use`.
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& use);

std::string_view trimmed(std::string_view text);

}  // namespace latchbus::tools::cli
