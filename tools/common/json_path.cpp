#include "common/json_path.hpp"

#include <charconv>
#include <string>

namespace latchbus::tools {
namespace {

// These work on compact text, so that the parts which they pass are never copied.
std::optional<std::string_view> text_at(std::string_view compact, std::string_view path);

/// `rest` is what follows a name or a subscript.
std::optional<std::string_view> text_below(std::string_view compact, std::string_view rest) {
  if (rest.empty()) return compact;
  return text_at(compact, rest.substr(rest.starts_with('.') ? 1 : 0));
}

std::optional<std::string_view> text_at(std::string_view compact, std::string_view path) {
  if (compact.starts_with('{')) {
    for (JsonCursor member(compact); member.next();) {
      const std::string name = json_unquote(member.name());
      if (!path_starts_at(path, name)) continue;
      if (const auto found = text_below(member.value(), path.substr(name.size()))) return found;
    }
  } else if (compact.starts_with('[') && path.starts_with('[')) {
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(path.begin() + 1, path.end(), index);
    if (error != std::errc() || end == path.end() || *end != ']') return std::nullopt;
    for (JsonCursor element(compact); element.next(); --index) {
      if (index == 0) return text_below(element.value(), {end + 1, path.end()});
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Json> json_at(const Json& json, std::string_view path) {
  const std::optional<std::string_view> text = text_at(json.children.text(), path);
  return text ? std::optional(parse_json(*text)) : std::nullopt;
}

bool path_starts_at(std::string_view path, std::string_view member) {
  return path.starts_with(member) &&
         (path.size() == member.size() || path[member.size()] == '.' || path[member.size()] == '[');
}

}  // namespace latchbus::tools
