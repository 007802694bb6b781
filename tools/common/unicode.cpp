#include "common/unicode.hpp"

#include <array>
#include <bit>
#include <clocale>
#include <cwctype>

namespace latchbus::tools {
namespace {

/// The least code that needs 2, 3 and 4 bytes.
constexpr std::array<char32_t, 3> kLeastCodes{0x80, 0x800, 0x10000};

bool is_high_surrogate(char32_t code) { return code >= 0xD800 && code < 0xDC00; }
bool is_low_surrogate(char32_t code) { return code >= 0xDC00 && code < 0xE000; }
bool is_surrogate(char32_t code) { return is_high_surrogate(code) || is_low_surrogate(code); }

/// The same on every machine, whatever the user's locale. Null where the system lacks it.
locale_t unicode_locale() {
  static locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return locale;
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  unsigned following = 0;
  for (const char32_t least : kLeastCodes) following += code >= least ? 1 : 0;
  const unsigned marker = following == 0 ? 0 : 0xFF80U >> following;
  text += static_cast<char>(marker | (code >> (6 * following)));
  while (following > 0) {
    --following;
    text += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3F));
  }
}

std::string lower_case(std::string_view text) {
  std::string lower;
  while (const std::optional<Character> character = first_character(text)) {
    const char32_t code = character->code;
    if (code >= 0x80 && unicode_locale() != nullptr) {
      append_utf8(lower, towlower_l(code, unicode_locale()));
    } else {
      append_utf8(lower, code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    }
    text.remove_prefix(character->size);
  }
  return lower.append(text);
}

std::optional<Character> first_character(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return Character{lead, 1};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> size);
  for (const char each : text.substr(1, size - 1)) {
    const auto byte = static_cast<unsigned char>(each);
    if ((byte & 0xC0) != 0x80) return std::nullopt;
    code = (code << 6) | (byte & 0x3FU);
  }
  if (code < kLeastCodes.at(size - 2) || code > 0x10FFFF || is_surrogate(code)) return std::nullopt;
  return Character{code, size};
}

bool append_utf16(std::string& text, std::u16string_view units) {
  while (!units.empty()) {
    char32_t code = units.front();
    units.remove_prefix(1);
    if (is_high_surrogate(code) && !units.empty() && is_low_surrogate(units.front())) {
      code = 0x10000 + ((code - 0xD800) << 10) + (units.front() - 0xDC00U);
      units.remove_prefix(1);
    }
    if (is_surrogate(code)) return false;
    append_utf8(text, code);
  }
  return true;
}

}  // namespace latchbus::tools
