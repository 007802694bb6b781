#include "filter/field_access.hpp"

#include <array>
#include <bit>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus::detail {
namespace {

FieldType type_of(const Field& field) {
  using enum FieldType;
  if (field.kind == FieldKind::character) return field.dimensions.size() > 1 ? other : text;
  if (field.count != 1 || field.size > 8 || !std::has_single_bit(field.size)) return other;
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

/// A number, an enumeration, a string, or a fixed array of these, that is in no struct.
bool stands_alone(const Schema& schema) {
  return schema.kind != FieldKind::opaque && schema.kind < FieldKind::structure;
}

/// What stands alone is called "value", as it is in the command line's columns and plots.
std::optional<Field> part_named(const Schema& schema, std::string_view name) {
  constexpr std::string_view kWhole = "value";
  if (stands_alone(schema) && name.starts_with(kWhole)) {
    if (name == kWhole) return schema;
    name.remove_prefix(kWhole.size());
  }
  return field_at(schema, name);
}

/// An array of several dimensions also takes a single subscript, over all its elements, so that one
/// filter suits a description that has the dimensions and one that has not.
std::optional<Field> field_named(const Schema& schema, std::string_view name) {
  std::optional<Field> field = part_named(schema, name);
  if ((field && type_of(*field) != FieldType::other) || name.find('[') == std::string_view::npos) {
    return field;
  }
  std::optional<Field> flat = part_named(without_details(schema), name);
  return flat ? flat : field;
}

/// The enumeration that stands before ".name".
std::optional<Field> enumeration_before_name(const Schema& schema, std::string_view name) {
  constexpr std::string_view kSuffix = ".name";
  if (!name.ends_with(kSuffix)) return std::nullopt;
  std::optional<Field> field = part_named(schema, name.substr(0, name.size() - kSuffix.size()));
  return field && field->count == 1 && !field->enumerators.empty() ? field : std::nullopt;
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

std::string_view advice_on_fields(const Schema& schema) {
  switch (schema.kind) {
    case FieldKind::array:
      return ". A filter sees the fields of an array's header, and its count";
    case FieldKind::tensor:
      return ". A filter sees a tensor's dtype.name, rank, shape[0] and so on, and its count";
    case FieldKind::encoded:
      return ". A filter cannot see into an encoded message";
    default:
      if (stands_alone(schema)) return ". It has no fields, and a filter calls it 'value'";
      return schema.fields.empty() ? ". Name the type's fields with LATCHBUS_DESCRIBE" : "";
  }
}

}  // namespace

std::optional<FieldAccess> find_field(const Schema& schema, std::string_view name) {
  if (schema.kind == FieldKind::array && name == "count" && !schema.fields.empty()) {
    const Field& item = schema.fields.back();
    return FieldAccess{static_cast<std::uint32_t>(item.offset),
                       static_cast<std::uint32_t>(item.size * item.count), FieldType::item_count};
  }
  std::optional<Field> field = field_named(schema, name);
  if (!field) field = enumeration_before_name(schema, name);
  if (!field) return std::nullopt;
  return FieldAccess{static_cast<std::uint32_t>(field->offset),
                     static_cast<std::uint32_t>(field->size * field->count), type_of(*field)};
}

std::vector<Enumerator> enumerators_named_by(const Schema& schema, std::string_view name) {
  return enumeration_before_name(schema, name).value_or(Field()).enumerators;
}

PointView read_enumerator(FieldAccess field, std::span<const Enumerator> enumerators,
                          std::span<const std::byte> bytes) noexcept {
  static_assert(std::endian::native == std::endian::little, "a narrow number starts a wide one");
  for (const auto& [name, value] : enumerators) {
    if (std::memcmp(&bytes[field.offset], &value, field.size) == 0) return point_of_text(name);
  }
  return {};
}

void check_field(const Schema& schema, std::string_view name, Kinds compared_with) {
  const std::optional<FieldAccess> field = find_field(schema, name);
  if (!field) {
    fail(Errc::invalid_argument, "a filter names the field ", in_quotes(name), ", which ",
         summary_of(schema), " does not have", advice_on_fields(schema));
  }
  const Kinds kind = enumeration_before_name(schema, name) ? kStrings : kind_of(field->type);
  if (const auto wrong = static_cast<Kinds>(compared_with & ~kind); wrong != 0) {
    fail(Errc::invalid_argument, "a filter compares the field ", in_quotes(name), " with ",
         name_of_first(wrong), ", but in ", summary_of(schema), " it is ", name_of_first(kind),
         enumeration_before_name(schema, join(name, ".name"))
             ? join(". For an enumerator's name, write ", name, ".name")
             : "");
  }
}

}  // namespace latchbus::detail
