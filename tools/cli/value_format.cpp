#include "value_format.hpp"

#include <stdexcept>

#include "common/quantities.hpp"
#include "common/struct_json.hpp"
#include "common/summary.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kPreviewTextBytes = 100;
constexpr std::size_t kMaxSmallBytes = 1024;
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

std::string one_line(std::string_view bytes) {
  return is_text(bytes) ? quote_if_needed(bytes) : hex_preview(bytes);
}

}  // namespace

std::string kind_name(Kind kind) {
  if (kind == Kind::created) return "created";
  if (kind == Kind::unmatched) return "unmatched";
  if (kind == Kind::writer_lost) return "writer_lost";
  if (kind == Kind::stale) return "stale";
  return kind == Kind::updated ? "updated" : "erased";
}

std::string update_heading(const Update& update) {
  std::string line = quote_if_needed(update.key()) + '\t' + std::to_string(update.seq()) + '\t' +
                     kind_name(update.kind());
  if (update.missed() > 0) line += " (missed " + std::to_string(update.missed()) + ')';
  return line;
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

const Schema* ValueFormat::described(const Value& value) {
  const Schema* schema = schemas_.find(value);
  return schema != nullptr && schema->kind != FieldKind::opaque ? schema : nullptr;
}

Decoded ValueFormat::decoded(const Schema& schema, const Value& value, bool summary) const {
  const std::string_view bytes = chars_of(value.bytes());
  if (schema.kind != FieldKind::encoded) {
    return {summary ? struct_summary(schema, bytes) : struct_to_json(schema, bytes)};
  }
  Decoded shown = decode(schema, bytes, {.summary = summary});
  if (options_.refuses_malformed && !shown.fault.empty()) {
    throw std::runtime_error("in '" + std::string(value.key()) + "', " + shown.fault +
                             ". When it is piped, get gives the bytes");
  }
  return shown;
}

std::string ValueFormat::fields(const Schema& schema, const Value& value, bool summary) const {
  const Decoded shown = decoded(schema, value, summary);
  if (shown.fault.empty()) return shown.text;
  return bytes_summary(chars_of(value.bytes())) + " (" + shown.fault + ')';
}

JsonObject ValueFormat::json(const Value& value) {
  const Schema* schema = schemas_.find(value);
  const Decoded shown =
      schema != nullptr ? decoded(*schema, value) : Decoded{json_bytes(chars_of(value.bytes()))};
  JsonObject object;
  object.text("key", value.key())
      .number("seq", value.seq())
      .text("hash", hash_text(value.hash()))
      .number("size", value.size())
      .json("value", shown.text);
  if (schema != nullptr) object.text("type", schema->name);
  if (!shown.fault.empty()) object.text("error", shown.fault);
  return object;
}

JsonObject ValueFormat::update_json(const Update& update, bool keys_only) {
  JsonObject object;
  if (keys_only) {
    object.text("key", update.key()).number("seq", update.seq());
  } else {
    object = update.kind() == Kind::erased ? erase_json(update.key(), update.seq()) : json(update);
  }
  object.text("kind", kind_name(update.kind())).number("missed", update.missed());
  if (!update.ends_transaction()) object.boolean("ends_transaction", false);
  return object;
}

std::string ValueFormat::update_line(const Update& update, bool keys_only) {
  std::string line = update_heading(update);
  if (keys_only || update.kind() == Kind::erased) return line;
  if (options_.summarises && update.size() > kMaxSmallBytes) {
    return line + '\t' + summary(update) + " (" + size_text(update.size()) + ')';
  }
  return line + '\t' + whole(update);
}

std::string ValueFormat::whole(const Value& value) {
  const Schema* schema = described(value);
  const std::string_view bytes = chars_of(value.bytes());
  return schema != nullptr ? fields(*schema, value) : one_line(bytes);
}

std::string ValueFormat::preview(const Value& value) {
  const Schema* schema = described(value);
  const std::string_view bytes = chars_of(value.bytes());
  if (schema == nullptr) return cli::preview(bytes);
  if (schema->kind != FieldKind::encoded) return struct_preview(*schema, bytes);
  return shortened(fields(*schema, value, /*summary=*/value.size() > kMaxSmallBytes),
                   kMaxSummaryBytes);
}

std::string ValueFormat::summary(const Value& value) {
  const Schema* schema = described(value);
  if (schema == nullptr || value.size() <= kMaxSmallBytes) return preview(value);
  return fields(*schema, value, /*summary=*/true);
}

void ValueFormat::display(Output& output, const Value& value) {
  const std::string_view bytes = chars_of(value.bytes());
  if (const Schema* schema = described(value)) {
    output.line(fields(*schema, value));
    return;
  }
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
