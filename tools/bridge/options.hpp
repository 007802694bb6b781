// The options that every bridge takes.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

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

/// Checks levels that go before a key or topic, and returns them with one `/` at the end.
std::string parse_prefix(std::string text);

/// Never standard input, since a bridge may read a file more than once. Errors name the file.
std::string read_small_file(const std::string& path);

}  // namespace latchbus::bridge
