#include "common/text.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <stdexcept>

#include "common/unicode.hpp"

namespace latchbus::tools {
namespace {

/// JSON's short escapes: each character, and the letter that stands for it after a backslash.
constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
constexpr std::string_view kEscapeLetters = "\"\\bfnrt";

constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool is_control(char32_t code) {
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || breaks_or_reorders || code == 0xFEFF;
}

std::string escape(std::string_view text, const auto& needs_escape) {
  const auto* const first_doubt = std::ranges::find_if(
      text, [&](unsigned char byte) { return byte >= 0x80 || needs_escape(byte); });
  std::string escaped(text.begin(), first_doubt);
  text.remove_prefix(escaped.size());
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (!character) {
      escaped += "\uFFFD";
    } else if (!needs_escape(character->code)) {
      escaped += text.substr(0, character->size);
    } else if (const std::size_t index = kEscaped.find(text[0]); index != std::string_view::npos) {
      escaped += {'\\', kEscapeLetters[index]};
    } else {
      escaped += "\\u" + hex_digits(character->code, 4);
    }
    text.remove_prefix(character ? character->size : 1);
  }
  return escaped;
}

/// Takes a run of `\uXXXX` from the front of `rest`, since a character may need two of them.
void take_unicode_escapes(std::string_view& rest, std::string& text) {
  std::u16string units;
  while (rest.starts_with("\\u")) {
    const std::string_view digits = rest.substr(2, 4);
    std::uint16_t unit = 0;
    if (std::from_chars(digits.begin(), digits.end(), unit, 16).ptr - digits.begin() != 4) {
      throw std::runtime_error("\\u needs four hex digits");
    }
    units += static_cast<char16_t>(unit);
    rest.remove_prefix(6);
  }
  if (!append_utf16(text, units)) throw std::runtime_error("\\u gives half a surrogate pair");
}

}  // namespace

bool is_text(std::string_view bytes) {
  const auto is_ascii = [](unsigned char byte) { return byte != 0 && byte < 0x80; };
  bytes = {std::ranges::find_if_not(bytes, is_ascii), bytes.end()};
  while (!bytes.empty()) {
    const std::optional<Character> character = first_character(bytes);
    if (!character || character->code == 0) return false;
    bytes.remove_prefix(character->size);
  }
  return true;
}

std::string printable(std::string_view text, std::string_view kept) {
  return escape(text, [&](char32_t code) {
    return is_control(code) &&
           (code >= 0x80 || kept.find(static_cast<char>(code)) == std::string_view::npos);
  });
}

std::string quote(std::string_view text) {
  const auto needs_escape = [](char32_t code) {
    return is_control(code) || code == '"' || code == '\\';
  };
  return '"' + escape(text, needs_escape) + '"';
}

std::string quote_if_needed(std::string_view text) {
  const bool plain = !text.empty() && text.front() != '"' && text.front() != ' ' &&
                     text.back() != ' ' && printable(text) == text;
  return plain ? std::string(text) : quote(text);
}

std::string unquote(std::string_view quoted) {
  std::string text;
  std::string_view rest = quoted.substr(1);
  while (!rest.empty() && rest.front() != '"') {
    if (rest.starts_with("\\u")) {
      take_unicode_escapes(rest, text);
    } else if (rest.front() == '\\' && rest.size() > 1) {
      const std::size_t index = kEscapeLetters.find(rest[1]);
      if (index == std::string_view::npos && rest[1] != '/') {
        throw std::runtime_error(std::string(rest.substr(0, 2)) + " is not a JSON escape");
      }
      text += rest[1] == '/' ? '/' : kEscaped[index];
      rest.remove_prefix(2);
    } else {
      text += rest.front();
      rest.remove_prefix(1);
    }
  }
  if (rest.empty()) throw std::runtime_error("the closing quote is missing");
  if (rest.size() > 1) throw std::runtime_error("there is text after the closing quote");
  return text;
}

std::string shortened(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (text[limit] & 0xC0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "...";
}

std::string joined(const std::vector<std::string>& texts, std::string_view separator) {
  std::string all;
  for (const std::string& text : texts) {
    all.append(&text == texts.data() ? "" : separator).append(text);
  }
  return all;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count) + ' ' + std::string(noun) + (count == 1 ? "" : "s");
}

std::string hex_digits(std::uint64_t number, std::size_t count) {
  std::string digits(count, '0');
  for (; count > 0; number >>= 4) digits[--count] = "0123456789abcdef"[number & 0xF];
  return digits;
}

std::string hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += hex_digits(static_cast<unsigned char>(byte), 2);
  return digits;
}

std::string base64(std::string_view bytes) {
  std::string digits;
  digits.reserve((bytes.size() + 2) / 3 * 4);
  while (!bytes.empty()) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size());
    std::uint32_t group = 0;
    for (std::size_t index = 0; index < count; ++index) {
      group |= std::uint32_t{static_cast<unsigned char>(bytes[index])} << (16 - 8 * index);
    }
    for (std::size_t index = 0; index < 4; ++index) {
      digits += index <= count ? kBase64Digits[(group >> (18 - 6 * index)) & 0x3F] : '=';
    }
    bytes.remove_prefix(count);
  }
  return digits;
}

std::optional<std::string> from_base64(std::string_view digits) {
  if (digits.size() % 4 == 0 && digits.ends_with('=')) {
    digits.remove_suffix(digits.ends_with("==") ? 2 : 1);
  }
  if (digits.size() % 4 == 1) return std::nullopt;
  std::string bytes;
  bytes.reserve(digits.size() / 4 * 3 + 2);
  std::uint32_t pending = 0;
  unsigned pending_bits = 0;
  for (const char digit : digits) {
    const std::size_t value = kBase64Digits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    pending = (pending << 6) | static_cast<std::uint32_t>(value);
    pending_bits += 6;
    if (pending_bits >= 8) {
      pending_bits -= 8;
      bytes += static_cast<char>(pending >> pending_bits);
    }
  }
  return bytes;
}

std::string hash_text(Hash hash) { return hex_digits(hash, 2 * sizeof hash); }

}  // namespace latchbus::tools
