#include "common/text.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "common/json.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools {
namespace {

/// Debian's Abseil has a `string_view` of its own.
absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }

/// Copies runs of plain ASCII whole, since nearly all text is that.
std::string escape(std::string_view text, std::string_view around, const auto& needs_escape) {
  const auto is_plain = [](char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
  };
  std::string escaped(around);
  escaped.reserve(text.size() + 2 * around.size());
  for (;;) {
    const std::string_view plain(text.begin(), std::ranges::find_if_not(text, is_plain));
    escaped += plain;
    text.remove_prefix(plain.size());
    if (text.empty()) break;
    const std::optional<Character> character = first_character(text);
    const std::string_view bytes = text.substr(0, character ? character->size : 1);
    if (character && needs_escape(character->code)) {
      escaped += json_escape(bytes);
    } else {
      escaped += character ? bytes : "\uFFFD";
    }
    text.remove_prefix(bytes.size());
  }
  escaped += around;
  return escaped;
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
  return escape(text, "", [&](char32_t code) {
    return is_control(code) &&
           (code >= 0x80 || kept.find(static_cast<char>(code)) == std::string_view::npos);
  });
}

std::string quote(std::string_view text) {
  const auto needs_escape = [](char32_t code) {
    return code == '"' || code == '\\' || is_control(code);
  };
  return escape(text, "\"", needs_escape);
}

std::string quote_if_needed(std::string_view text) {
  const bool plain = !text.empty() && text.front() != '"' && text.front() != ' ' &&
                     text.back() != ' ' && printable(text) == text;
  return plain ? std::string(text) : quote(text);
}

std::string shortened(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (text[limit] & 0xC0) == 0x80) --limit;
  return std::string(text.substr(0, limit)) + "...";
}

std::string joined(const std::vector<std::string>& texts, std::string_view separator) {
  return absl::StrJoin(texts, to_absl(separator));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", to_absl(noun), count == 1 ? "" : "s");
}

std::string hex_digits(std::uint64_t number, std::size_t count) {
  return absl::StrCat(absl::Hex(number, absl::kZeroPad16)).substr(2 * sizeof number - count);
}

std::string hex(std::string_view bytes) { return absl::BytesToHexString(to_absl(bytes)); }

std::string base64(std::string_view bytes) { return absl::Base64Escape(to_absl(bytes)); }

std::optional<std::string> from_base64(std::string_view digits) {
  std::string bytes;
  if (!absl::Base64Unescape(to_absl(digits), &bytes)) return std::nullopt;
  return bytes;
}

std::string hash_text(Hash hash) { return hex_digits(hash, 2 * sizeof hash); }

}  // namespace latchbus::tools
