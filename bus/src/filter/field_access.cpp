#include "filter/field_access.hpp"

#include <array>
#include <bit>
#include <charconv>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus::detail {
namespace {

FieldType type_of(const Field& field, std::size_t count) {
  using enum FieldType;
  if (field.kind == FieldKind::character) return text;
  if (count != 1 || field.size > 8 || !std::has_single_bit(field.size)) return other;
  const auto width = static_cast<std::size_t>(std::countr_zero(field.size));
  switch (field.kind) {
    case FieldKind::boolean:
      return boolean;
    case FieldKind::signed_integer:
      return std::array{int8, int16, int32, int64}[width];
    case FieldKind::unsigned_integer:
      return std::array{uint8, uint16, uint32, uint64}[width];
    case FieldKind::floating:
      return std::array{other, other, float32, float64}[width];
    default:
      return other;
  }
}

/// Follows what is left of a name, such as "[2].angle", from a field that starts at `offset`.
std::optional<FieldAccess> follow(const Field& field, std::size_t offset, std::string_view rest);

std::optional<FieldAccess> find_member(const Field& parent, std::size_t offset,
                                       std::string_view name) {
  for (const Field& member : parent.fields) {
    if (!name.starts_with(member.name)) continue;
    const auto found = follow(member, offset + member.offset, name.substr(member.name.size()));
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<FieldAccess> follow(const Field& field, std::size_t offset, std::string_view rest) {
  std::size_t count = field.count;
  if (rest.starts_with('[')) {
    std::size_t element = 0;
    const char* const end = rest.data() + rest.size();
    const auto [stop, error] = std::from_chars(rest.data() + 1, end, element);
    if (error != std::errc() || stop == end || *stop != ']' || element >= count) {
      return std::nullopt;
    }
    rest = {stop + 1, end};
    offset += element * field.size;
    count = 1;
  }
  if (rest.empty()) {
    return FieldAccess{static_cast<std::uint32_t>(offset),
                       static_cast<std::uint32_t>(field.size * count), type_of(field, count)};
  }
  if (count != 1 || !rest.starts_with('.')) return std::nullopt;
  return find_member(field, offset, rest.substr(1));
}

Kinds kind_of(FieldType type) {
  if (type == FieldType::other) return 0;
  if (type == FieldType::boolean) return kBooleans;
  return type == FieldType::text ? kStrings : kNumbers;
}

std::string_view name_of_first(Kinds kinds) {
  if ((kinds & kBooleans) != 0) return "a boolean";
  if ((kinds & kNumbers) != 0) return "a number";
  return kinds != 0 ? "a string" : "not a number of up to 64 bits, a boolean or a string";
}

}  // namespace

std::optional<FieldAccess> find_field(const Schema& schema, std::string_view name) {
  return find_member(schema, 0, name);
}

void check_field(const Schema& schema, std::string_view name, Kinds compared_with) {
  const std::optional<FieldAccess> field = find_field(schema, name);
  if (!field) {
    fail(Errc::invalid_argument, "a filter names the field ", in_quotes(name), ", which ",
         summary_of(schema), " does not have",
         schema.fields.empty() ? ". Name the type's fields with LATCHBUS_DESCRIBE" : "");
  }
  const Kinds kind = kind_of(field->type);
  if (const auto wrong = static_cast<Kinds>(compared_with & ~kind); wrong != 0) {
    fail(Errc::invalid_argument, "a filter compares the field ", in_quotes(name), " with ",
         name_of_first(wrong), ", but in ", summary_of(schema), " it is ", name_of_first(kind));
  }
}

}  // namespace latchbus::detail
