// Checks, compares, searches and summarises schemas.
#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <set>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/types.hpp>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus {
namespace detail {
namespace {

// Summaries ---------------------------------------------------------------------------------------

/// Such as "(idle=0, moving=1)", and "(ms)".
std::string meaning_of(const Field& field) {
  std::string text = field.unit;
  for (const auto& [name, value] : field.enumerators) {
    text += join(text.empty() ? "" : ", ", name, '=', value);
  }
  return text.empty() ? text : join('(', text, ')');
}

std::string extents_of(const Field& field) {
  std::string text;
  for (const std::size_t extent : field.dimensions) text += join('[', extent, ']');
  return text.empty() && field.count != 1 ? join('[', field.count, ']') : text;
}

std::string members_of(const Field& parent) {
  if (parent.fields.empty()) return "";
  std::string text;
  for (const Field& field : parent.fields) {
    text += join(text.empty() ? "{" : ", ", field.name, ": ", type_of_field(field));
  }
  return text + "}";
}

// Validation --------------------------------------------------------------------------------------

bool has_fitting_size(const Field& field) {
  switch (field.kind) {
    case FieldKind::boolean:
    case FieldKind::character:
      return field.size == 1;
    case FieldKind::signed_integer:
    case FieldKind::unsigned_integer:
    case FieldKind::floating:
      return std::has_single_bit(field.size) && field.size <= 16;
    case FieldKind::opaque:
    case FieldKind::structure:
      return field.size != 0;
    default:
      return false;
  }
}

bool can_be_a_name(const std::string& text) {
  return !text.empty() && text.find('\n') == std::string::npos &&
         std::isspace(static_cast<unsigned char>(text.front())) == 0;
}

bool dimensions_make_count(const Field& field) {
  std::size_t left = field.count;
  for (const std::size_t extent : field.dimensions) {
    if (extent == 0 || left % extent != 0) return false;
    left /= extent;
  }
  return field.dimensions.empty() || left == 1;
}

bool can_hold(const Field& field, std::int64_t value) {
  if (field.size > sizeof value) return false;
  const std::size_t spare_bits = 8 * (sizeof value - field.size);
  const std::uint64_t shifted = static_cast<std::uint64_t>(value) << spare_bits;
  switch (field.kind) {
    case FieldKind::signed_integer:
      return static_cast<std::int64_t>(shifted) >> spare_bits == value;
    case FieldKind::boolean:
    case FieldKind::character:
    case FieldKind::unsigned_integer:
      return shifted >> spare_bits == static_cast<std::uint64_t>(value);
    default:
      return false;
  }
}

void validate_field(const Field& field, std::size_t room, std::size_t depth) {
  constexpr std::size_t kMaxDepth = 32;
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) fail(Errc::invalid_argument, "in a schema, ", in_quotes(field.name), otherwise);
  };
  require(can_be_a_name(field.name),
          " is no name: it is empty, starts with a space, or has a newline");
  require(has_fixed_size(field), " is of a kind that only a whole type can be");
  require(!field.evolves || (depth == 0 && field.kind == FieldKind::structure && field.count == 1),
          " evolves, but is not a whole type that is one structure");
  require(field.encoding == Encoding{}, " has an encoding, but is not of the encoded kind");
  require(has_fitting_size(field), " has a size that its kind cannot have");
  require(field.offset <= room && field.count <= (room - field.offset) / field.size,
          " reaches past the end of what holds it");
  require(field.fields.empty() || field.kind == FieldKind::structure,
          " has members but is not a structure");
  require(depth <= kMaxDepth, " is nested more than 32 deep");
  require(field.dimensions.size() <= kMaxDepth, " has more than 32 dimensions");
  require(dimensions_make_count(field), " has dimensions whose product is not its count");
  require(field.unit.empty() || can_be_a_name(field.unit),
          " has a unit that starts with a space, or has a newline");
  std::set<std::string_view> names;
  for (const auto& [name, value] : field.enumerators) {
    require(can_be_a_name(name) && names.insert(name).second,
            " has an enumerator that has no name, or the name of another");
    require(can_hold(field, value), " has an enumerator that it cannot hold");
  }
  for (const Field& member : field.fields) validate_field(member, field.size, depth + 1);
}

bool is_well_made_array(const Schema& array) {
  const std::vector<Field>& parts = array.fields;
  if (parts.empty() || parts.size() > 2) return false;
  for (const Field& part : parts) {
    validate_field(part, kMaxValueBytes, 1);
    if (part.count == 0) return false;
  }
  const Field& first = parts.front();
  const Field& item = parts.back();
  const bool has_header = parts.size() == 2;
  return (!has_header || (first.name == "header" && first.offset == 0)) && item.name == "items" &&
         item.offset == array.size &&
         array.size ==
             items_offset(has_header ? first.size * first.count : 0, item.size * item.count);
}

void validate_variable_size(const Schema& schema) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds) fail(Errc::invalid_argument, "in a schema, ", in_quotes(schema.name), otherwise);
  };
  const Encoding& encoding = schema.encoding;
  require(can_be_a_name(schema.name),
          " is no name: it is empty, starts with a space, or has a newline");
  require(
      schema.count == 1 && schema.dimensions.empty() && schema.enumerators.empty() &&
          schema.unit.empty() && !schema.evolves,
      " varies in size, so it has no count, dimensions, enumerators or unit, and cannot evolve");
  if (schema.kind == FieldKind::encoded) {
    require(schema.size == 0 && schema.fields.empty(), " is encoded, so it has no size or fields");
    require(can_be_a_name(encoding.name) &&
                (encoding.descriptor_format.empty() || can_be_a_name(encoding.descriptor_format)),
            " needs an encoding whose name is one line of text, and so is its descriptor's format");
    require(encoding.descriptor.size() <= kMaxDescriptorBytes, " has a descriptor of over 4 MiB");
  } else if (schema.kind == FieldKind::array) {
    require(encoding == Encoding{} && is_well_made_array(schema),
            " does not have the header and items that array_schema gives");
  } else {
    require(without_details(schema) == without_details(tensor_schema()),
            " is of no known kind, or is not the tensor that tensor_schema gives");
    for (const Field& member : schema.fields) validate_field(member, schema.size, 1);
  }
}

// Paths -------------------------------------------------------------------------------------------

/// Makes an array into one of its rows or elements, by the subscript at the front of `path`.
bool take_subscript(Field& field, std::string_view& path) {
  const std::size_t extent = field.dimensions.empty() ? field.count : field.dimensions.front();
  std::size_t index = 0;
  const char* const end = path.data() + path.size();
  const auto [stop, error] = std::from_chars(path.data() + 1, end, index);
  if (error != std::errc() || stop == end || *stop != ']' || index >= extent) return false;
  path = {stop + 1, end};
  field.count /= extent;
  field.offset += index * field.count * field.size;
  if (!field.dimensions.empty()) field.dimensions.erase(field.dimensions.begin());
  return true;
}

std::optional<Field> member_at(const Field& parent, std::string_view path);

/// Follows what is left of a path, such as "[2].angle".
std::optional<Field> follow_path(Field field, std::string_view path) {
  while (path.starts_with('[')) {
    if (!take_subscript(field, path)) return std::nullopt;
  }
  if (path.empty()) return field;
  if (field.count != 1 || !path.starts_with('.')) return std::nullopt;
  return member_at(field, path.substr(1));
}

std::optional<Field> member_at(const Field& parent, std::string_view path) {
  for (const Field& member : parent.fields) {
    if (!path.starts_with(member.name)) continue;
    if (std::optional<Field> found = follow_path(member, path.substr(member.name.size()))) {
      found->offset += parent.offset;
      return found;
    }
  }
  return std::nullopt;
}

/// An array's items are out of reach, since a value may have none.
std::optional<Field> in_header(const Schema& array, std::string_view path) {
  if (array.fields.size() != 2) return std::nullopt;
  const Field& header = array.fields.front();
  std::optional<Field> found;
  if (path.starts_with(header.name)) found = follow_path(header, path.substr(header.name.size()));
  return found || header.count != 1 ? found : member_at(header, path);
}

}  // namespace

std::string type_of_field(const Field& field) {
  constexpr std::array<std::string_view, 7> kKindNames = {"opaque", "bool", "int",   "uint",
                                                          "float",  "char", "struct"};
  return join(has_fixed_size(field) ? kKindNames[static_cast<std::size_t>(field.kind)] : "unknown",
              field.fields.empty() ? join(field.size * 8) : members_of(field), meaning_of(field),
              extents_of(field));
}

std::string summary_of(const Schema& schema) {
  if (schema.kind == FieldKind::tensor) return schema.name;
  if (schema.kind == FieldKind::array) return schema.name + members_of(schema);
  if (schema.kind == FieldKind::encoded) return join(schema.name, " (", schema.encoding.name, ")");
  return join(schema.name, members_of(schema), meaning_of(schema), " (",
              in_units(schema.size * schema.count), ")");
}

}  // namespace detail

void validate_schema(const Schema& schema) {
  if (schema.offset != 0) detail::fail(Errc::invalid_argument, "a schema must start at offset 0");
  if (!has_fixed_size(schema)) return detail::validate_variable_size(schema);
  detail::validate_field(schema, kMaxValueBytes, 0);
}

bool same_type(const Schema& left, const Schema& right) {
  using namespace detail;
  return agree(description_of(TypeInfo(left)), description_of(TypeInfo(right)));
}

std::optional<Field> field_at(const Schema& schema, std::string_view path) {
  std::optional<Field> found;
  if (schema.kind == FieldKind::array) {
    found = detail::in_header(schema, path);
  } else if (has_fixed_size(schema) && path.starts_with('[')) {
    found = detail::follow_path(schema, path);
  } else {
    found = detail::member_at(schema, path);
  }
  if (found) found->name = path;
  return found;
}

Schema without_details(Schema schema) {
  schema.dimensions.clear();
  schema.enumerators.clear();
  schema.unit.clear();
  schema.evolves = false;
  for (Field& member : schema.fields) member = without_details(std::move(member));
  return schema;
}

}  // namespace latchbus
