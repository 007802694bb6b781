#include "bridge/options.hpp"

#include <algorithm>

#include <latchbus/topic.hpp>

#include "common/input_file.hpp"

namespace latchbus::bridge {

bool any_matches(const std::vector<std::string>& patterns, std::string_view key) {
  return std::ranges::any_of(patterns, [&](const std::string& one) { return matches(one, key); });
}

std::string parse_prefix(std::string text) {
  if (text.empty()) return text;
  validate_key(text);
  if (!text.ends_with('/')) text += '/';
  return text;
}

std::string read_small_file(const std::string& path) {
  return tools::read_file(path == "-" ? "./-" : path, std::size_t{16} << 20);
}

}  // namespace latchbus::bridge
