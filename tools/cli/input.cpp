#include "input.hpp"

#include "line_reader.hpp"

namespace latchbus::tools::cli {

std::string at_line(const std::string& path, std::size_t line, const std::string& text) {
  return input_name(path) + ", line " + std::to_string(line) + ": " + text;
}

void for_each_line(const std::string& path, const std::function<void(std::string_view)>& use) {
  constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;
  LineReader lines(path);
  lines.end_look_ahead();
  for (std::string line; lines.next(line, kMaxLineBytes);) {
    try {
      if (!trimmed(line).empty()) use(trimmed(line));
    } catch (const std::runtime_error& error) {
      throw LineError(path, lines.number(), error.what());
    }
  }
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

}  // namespace latchbus::tools::cli
