// Turns bytes into text that is safe to print. Whatever could steer a terminal, break a line or
// reorder what is shown is written as a JSON escape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/types.hpp>

namespace latchbus::tools {

inline std::string_view chars_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// For a pattern of keys, or an MQTT filter.
inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("+#") != std::string_view::npos;
}

/// Whether the bytes are UTF-8 without NUL.
bool is_text(std::string_view bytes);

/// Escapes control characters, except those in `kept`. Bytes that are not UTF-8 become U+FFFD.
std::string printable(std::string_view text, std::string_view kept = "");

/// A JSON string.
std::string quote(std::string_view text);

/// The text itself where it can be read back from a line unharmed, and otherwise a JSON string.
std::string quote_if_needed(std::string_view text);

/// At most `limit` bytes, cut between characters, and then "..." if there were more.
std::string shortened(std::string_view text, std::size_t limit);

std::string joined(const std::vector<std::string>& texts, std::string_view separator);

/// Such as "1 key" or "2 keys".
std::string counted(std::uint64_t count, std::string_view noun);

/// The last `count` of the 16 hex digits of `number`.
std::string hex_digits(std::uint64_t number, std::size_t count);
std::string hex(std::string_view bytes);
std::string base64(std::string_view bytes);
/// Empty unless `digits` is base64 as in RFC 4648. The padding may be left out.
std::optional<std::string> from_base64(std::string_view digits);

/// 16 hex digits, as `xxhsum -H3` gives them.
std::string hash_text(Hash hash);

}  // namespace latchbus::tools
