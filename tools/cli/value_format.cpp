#include "value_format.hpp"

#include "common/text.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kPreviewTextBytes = 100;
constexpr std::size_t kHexBytesPerLine = 16;

std::string hex_preview(std::string_view bytes) {
  return "<hex " + hex(bytes.substr(0, kHexBytesPerLine)) +
         (bytes.size() > kHexBytesPerLine ? "...>" : ">");
}

std::string dump_line(std::string_view bytes, std::size_t offset) {
  constexpr std::size_t kOffsetDigits = 8;
  std::string digits;
  std::string letters;
  for (const char byte : bytes.substr(offset, kHexBytesPerLine)) {
    digits += hex({&byte, 1}) + ' ';
    letters += byte >= ' ' && byte <= '~' ? byte : '.';
  }
  digits.resize(3 * kHexBytesPerLine, ' ');
  return hex_digits(offset, kOffsetDigits) + "  " + digits + ' ' + letters;
}

}  // namespace

JsonObject value_json(const Value& value) {
  JsonObject object;
  object.text("key", value.key())
      .number("seq", value.seq())
      .text("hash", hash_text(value.hash()))
      .number("size", value.size())
      .json("value", json_bytes(chars_of(value.bytes())));
  return object;
}

JsonObject erase_json(std::string_view key, Seq seq) {
  JsonObject object;
  object.text("key", key)
      .number("seq", seq)
      .text("hash", hash_text(0))
      .number("size", 0)
      .json("value", "null");
  return object;
}

std::string one_line(std::string_view bytes) {
  return is_text(bytes) ? quote_if_needed(bytes) : hex_preview(bytes);
}

std::string preview(std::string_view bytes) {
  if (bytes.size() <= kPreviewTextBytes) return one_line(bytes);
  std::size_t end = 0;
  while (end < kPreviewTextBytes) {
    const std::optional<Character> character = first_character(bytes.substr(end));
    if (!character || character->code == 0) return hex_preview(bytes);
    end += character->size;
  }
  return quote_if_needed(bytes.substr(0, end)) + (end < bytes.size() ? "..." : "");
}

void display(Output& output, std::string_view bytes) {
  if (is_text(bytes)) {
    output.write(printable(bytes, "\n\t"));
    if (!bytes.ends_with('\n')) output.write("\n");
    return;
  }
  for (std::size_t offset = 0; offset < bytes.size(); offset += kHexBytesPerLine) {
    output.line(dump_line(bytes, offset));
  }
}

}  // namespace latchbus::tools::cli
