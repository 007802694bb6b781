// Writes a JSON object on one line, with its members in the order given.
//
// nlohmann-json escapes the strings. It cannot do the rest, since it has no way to take a member
// that is JSON already, as the rendering of a typed value is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools {

class JsonObject {
 public:
  JsonObject& text(std::string_view name, std::string_view text);
  JsonObject& number(std::string_view name, std::uint64_t number);
  JsonObject& boolean(std::string_view name, bool truth);
  /// Adds a member that is JSON already.
  JsonObject& json(std::string_view name, std::string_view json);

  [[nodiscard]] std::string str() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

/// An array of elements that are JSON already.
std::string json_array(const std::vector<std::string>& elements);
std::string json_strings(const std::vector<std::string>& texts);

/// `{"base64":"…"}`.
std::string json_base64(std::string_view bytes);

/// A string if the bytes are text, and otherwise `json_base64`. `bytes_from_json` reverses it.
std::string json_bytes(std::string_view bytes);

}  // namespace latchbus::tools
