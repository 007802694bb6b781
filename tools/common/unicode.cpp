#include "common/unicode.hpp"

#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

namespace latchbus::tools {

std::optional<Character> first_character(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::size_t size = 0;
  UChar32 code = 0;
  U8_NEXT(reinterpret_cast<const std::uint8_t*>(text.data()), size, text.size(), code);
  if (code < 0) return std::nullopt;
  return Character{static_cast<char32_t>(code), size};
}

void append_utf8(std::string& text, char32_t code) {
  icu::UnicodeString(static_cast<UChar32>(code)).toUTF8String(text);
}

bool is_control(char32_t code) {
  const auto point = static_cast<UChar32>(code);
  return (U_GET_GC_MASK(point) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) != 0 ||
         u_hasBinaryProperty(point, UCHAR_BIDI_CONTROL) != 0 || code == U'\uFEFF';
}

std::string lower_case(std::string_view text) {
  std::string lower;
  while (const std::optional<Character> character = first_character(text)) {
    append_utf8(lower, static_cast<char32_t>(u_tolower(static_cast<UChar32>(character->code))));
    text.remove_prefix(character->size);
  }
  return lower.append(text);
}

}  // namespace latchbus::tools
