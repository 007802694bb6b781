#include "publish/struct_key.hpp"

#include <algorithm>
#include <charconv>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"
#include "data/topic_rules.hpp"

namespace latchbus::detail {
namespace {

bool can_name_a_key(const Field& field) {
  const bool integer =
      field.kind == FieldKind::signed_integer || field.kind == FieldKind::unsigned_integer;
  return (field.kind == FieldKind::character && field.dimensions.size() <= 1) ||
         (field.count == 1 && field.size <= 8 && (integer || field.kind == FieldKind::boolean));
}

/// The field that a dotted path leads to, with its offset from the start of the message.
Field find_field(std::string_view text, std::string_view path, const Schema& schema) {
  if (schema.fields.empty()) {
    fail(Errc::invalid_argument, "key ", in_quotes(text), " names a field, but ",
         in_quotes(schema.name), " is not described, so it has no fields. ",
         schema.size != 0 ? "Add LATCHBUS_DESCRIBE for a struct, or make" : "Make",
         " each key yourself and call put. For the braces themselves, write {{ and }}");
  }
  const std::optional<Field> field = field_at(schema, path);
  if (!field) {
    fail(Errc::invalid_argument, "key ", in_quotes(text), " names the field ", in_quotes(path),
         ", which ", summary_of(schema), " does not have");
  }
  if (!can_name_a_key(*field)) {
    fail(Errc::invalid_argument, "key ", in_quotes(text), " names the field ", in_quotes(path),
         ", which is not an integer, a boolean or an array of char");
  }
  return *field;
}

std::string_view text_of(const Field& field, const std::byte* message, std::span<char> scratch) {
  const auto* const start = reinterpret_cast<const char*>(message + field.offset);
  if (field.kind == FieldKind::character) return {start, strnlen(start, field.count)};
  std::uint64_t bits = 0;
  std::memcpy(&bits, start, field.size);
  if (field.kind == FieldKind::boolean) return bits != 0 ? "true" : "false";
  char* const end = scratch.data() + scratch.size();
  const std::size_t spare_bits = 64 - 8 * field.size;
  const std::int64_t extended = static_cast<std::int64_t>(bits << spare_bits) >> spare_bits;
  return {scratch.data(), field.kind == FieldKind::signed_integer
                              ? std::to_chars(scratch.data(), end, extended).ptr
                              : std::to_chars(scratch.data(), end, bits).ptr};
}

}  // namespace

bool seems_to_name_a_field(std::string_view key) {
  const auto is_of_a_path = [](char letter) {
    return reflect::is_part_of_a_name(letter) || letter == '.';
  };
  for (std::size_t open = key.find('{'); open != std::string_view::npos;
       open = key.find('{', open + 1)) {
    const std::size_t close = key.find('}', open);
    if (close == std::string_view::npos) return false;
    const std::string_view inside = key.substr(open + 1, close - open - 1);
    if (!inside.empty() && inside[0] > '9' && std::ranges::all_of(inside, is_of_a_path))
      return true;
  }
  return false;
}

StructKey::StructKey(std::string_view text, const Schema& schema) : template_(text) {
  for (const std::string& path : template_.fields()) {
    fields_.push_back(find_field(text, path, schema));
  }
}

bool StructKey::fill(const std::byte* message, KeyName& name) const noexcept {
  name.size = 0;
  const auto append = [&](std::string_view text) {
    if (text.size() > kMaxKeyBytes - name.size) return false;
    name.size += text.copy(name.bytes.data() + name.size, text.size());
    return true;
  };
  for (std::size_t position = 0; position < fields_.size(); ++position) {
    const KeyTemplate::Placeholder& placeholder = template_.placeholders()[position];
    std::array<char, 24> scratch{};
    const std::string_view text = text_of(fields_[position], message, scratch);
    // A slash would add a level, which "ticks/+" would then miss without a word. An empty field
    // is most likely one that was never set.
    const bool adds_level = !placeholder.spans_levels && text.find('/') != std::string_view::npos;
    if (text.empty() || adds_level || !append(placeholder.before) || !append(text)) return false;
  }
  return append(literal()) && is_valid_key(name.view());
}

}  // namespace latchbus::detail
