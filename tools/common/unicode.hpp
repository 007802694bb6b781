// Characters and encodings. ICU has the tables, and its headers stay in unicode.cpp.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace latchbus::tools {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  ///< In UTF-8.
};

/// The character that `text` starts with. Empty unless that is well-formed UTF-8.
std::optional<Character> first_character(std::string_view text);

void append_utf8(std::string& text, char32_t code);

/// Whether it could steer a terminal, break a line, reorder what is shown, or pass for a byte-order
/// mark.
bool is_control(char32_t code);

/// Character by character, so the result is the same in every locale.
std::string lower_case(std::string_view text);

}  // namespace latchbus::tools
