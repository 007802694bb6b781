// Reads JSON into a tree that loses nothing: members keep their order, and numbers their digits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace latchbus::tools {

/// Text that is not JSON, or JSON that is not what was wanted. The message names the place.
struct JsonError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Json {
  enum class Type : std::uint8_t { null, boolean, number, string, array, object };

  Type type = Type::null;
  /// A string's characters, or a number, `true`, `false` or `null` as it was written.
  std::string text{};
  std::vector<Json> children{};  ///< The elements of an array, or the members of an object.
  std::string name{};            ///< Of a member.

  [[nodiscard]] bool is_structured() const { return type == Type::array || type == Type::object; }
  /// An object's first member of that name, or null.
  [[nodiscard]] const Json* find(std::string_view member) const;
  /// On one line, with no spaces, and safe to print.
  [[nodiscard]] std::string dump() const;
  /// The start of `dump`, for an error's message.
  [[nodiscard]] std::string excerpt() const;
};

/// Whatever walks a tree may recurse, so deeper documents are refused.
inline constexpr std::size_t kMaxJsonDepth = 200;

/// Throws `JsonError`, naming the column.
Json parse_json(std::string_view text);

/// The text as it stands inside a JSON string that is all ASCII.
std::string json_escape(std::string_view text);

/// The reverse of `json_bytes`: takes a string, or `{"base64":"…"}`. Throws `JsonError`.
std::string bytes_from_json(const Json& json);

/// Paths such as `arm.joints[2].angle`.
inline std::string member_path(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + '.' + name;
}
inline std::string element_path(const std::string& parent, std::size_t index) {
  return parent + '[' + std::to_string(index) + ']';
}

}  // namespace latchbus::tools
