// The options that every bridge takes.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <latchbus/schema.hpp>

namespace latchbus::bridge {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool any_matches(const std::vector<std::string>& patterns, std::string_view key);

struct CommonOptions {
  std::string bus = "default";
  std::string id;
  std::string health_key;
  std::vector<std::string> out;  ///< Patterns of keys, those of `--both` included.
  std::vector<std::string> in;

  [[nodiscard]] bool sends(std::string_view key) const {
    return any_matches(out, key) && !is_reserved(key);
  }
  [[nodiscard]] bool takes(std::string_view key) const {
    return any_matches(in, key) && !is_reserved(key);
  }
  /// Whether the key is under `latchbus/` or is the health key. No bridge carries these.
  [[nodiscard]] bool is_reserved(std::string_view key) const {
    return key.starts_with("latchbus/") || key == health_key;
  }
};

/// By pattern. The first that matches counts.
using Types = std::vector<std::pair<std::string, Schema>>;

/// Reads PATTERN=TYPE, where the type is a word such as `f32`, or a schema's file.
Types::value_type parse_type(const std::string& text);
/// Null if no pattern takes the key.
const Schema* type_of(const Types& types, std::string_view key);

/// Throws `UsageError` unless it can be a bridge's name.
void validate_id(const std::string& id);

/// Checks levels that go before a key or topic, and returns them with one `/` at the end.
std::string parse_prefix(std::string text);

/// Never standard input, since a bridge may read a file more than once. Errors name the file.
std::string read_small_file(const std::string& path);

}  // namespace latchbus::bridge
