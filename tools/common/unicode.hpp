// Just enough of UTF-8 and UTF-16 to tell text from other bytes, and to read escapes.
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

std::string lower_case(std::string_view text);

/// Appends UTF-16 as UTF-8. Returns false, having appended what came before, at a lone surrogate.
bool append_utf16(std::string& text, std::u16string_view units);

}  // namespace latchbus::tools
