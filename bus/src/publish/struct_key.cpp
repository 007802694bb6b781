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
  return field.kind == FieldKind::character ||
         (field.count == 1 && field.size <= 8 && (integer || field.kind == FieldKind::boolean));
}

/// The field that a dotted path leads to, with its offset from the start of the message.
Field find_field(std::string_view text, std::string_view path, const Schema& schema) {
  const Field* field = &schema;
  std::size_t offset = 0;
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find('.', start), path.size());
    const auto member =
        std::ranges::find(field->fields, path.substr(start, end - start), &Field::name);
    if (member == field->fields.end() || field->count != 1) {
      fail(Errc::invalid_argument, "key ", in_quotes(text), " names the field ", in_quotes(path),
           ", which ", summary_of(schema), " does not have");
    }
    field = &*member;
    offset += field->offset;
    start = end + 1;
  }
  if (!can_name_a_key(*field)) {
    fail(Errc::invalid_argument, "key ", in_quotes(text), " names the field ", in_quotes(path),
         ", which is not an integer, a boolean or an array of char");
  }
  Field found = *field;
  found.offset = offset;
  return found;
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
