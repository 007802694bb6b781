#include "bridge/options.hpp"

#include <algorithm>
#include <cctype>

#include <latchbus/topic.hpp>

#include "common/input_file.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"

namespace latchbus::bridge {

bool any_matches(const std::vector<std::string>& patterns, std::string_view key) {
  return std::ranges::any_of(patterns, [&](const std::string& one) { return matches(one, key); });
}

Types::value_type parse_type(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw UsageError(tools::quote(text) + " is not PATTERN=TYPE");
  const std::string pattern = text.substr(0, equals);
  validate_pattern(pattern);
  return {pattern, tools::type_named(text.substr(equals + 1))};
}

const Schema* type_of(const Types& types, std::string_view key) {
  const auto type =
      std::ranges::find_if(types, [&](const auto& each) { return matches(each.first, key); });
  return type != types.end() ? &type->second : nullptr;
}

void validate_id(const std::string& id) {
  constexpr std::size_t kMaxIdBytes = 64;
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (id.empty() || id.size() > kMaxIdBytes || !std::ranges::all_of(id, allowed)) {
    throw UsageError(tools::quote(id) + " is not 1 to 64 letters, digits, '-' and '_'");
  }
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
