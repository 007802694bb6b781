// The types whose values vary in size: making their schemas, and checking and dividing values.
#include "data/value_rule.hpp"

#include <utility>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus {
namespace detail {
namespace {

Field as_part(const char* name, Schema type, std::size_t offset) {
  validate_schema(type);
  if (!has_fixed_size(type)) {
    fail(Errc::invalid_argument, "an array's ", name, " cannot be ", in_quotes(type.name),
         ", which has no fixed size");
  }
  type.name = name;
  type.offset = offset;
  type.evolves = false;
  return type;
}

}  // namespace

ValueRule::ValueRule(const Schema& schema) noexcept
    : least_(schema.size * schema.count), is_tensor_(schema.kind == FieldKind::tensor) {
  if (has_fixed_size(schema)) step_ = 0;
  if (schema.kind == FieldKind::array && !schema.fields.empty()) {
    step_ = static_cast<std::uint32_t>(schema.fields.back().size * schema.fields.back().count);
  }
}

std::string form_of_values(const Schema& schema) {
  if (schema.kind == FieldKind::tensor) {
    return ". A tensor is a header of 64 bytes, and exactly the elements that it tells of";
  }
  if (schema.kind != FieldKind::array || schema.fields.empty()) return "";
  const Field& item = schema.fields.back();
  return join(". Such a value has ", schema.size != 0 ? join(schema.size, " bytes and then ") : "",
              item.size * item.count, " bytes for each item");
}

}  // namespace detail

Schema array_schema(const Schema& item) {
  return {"Array<" + item.name + ">",         FieldKind::array, 0, 0, 1,
          {detail::as_part("items", item, 0)}};
}

Schema array_schema(const Schema& item, const Schema& header) {
  Schema array = array_schema(item);
  array.name = "Array<" + item.name + ", " + header.name + ">";
  array.fields.insert(array.fields.begin(), detail::as_part("header", header, 0));
  array.size = items_offset(header.size * header.count, item.size * item.count);
  array.fields.back().offset = array.size;
  return array;
}

Schema encoded_schema(std::string type_name, Encoding encoding) {
  Schema schema{std::move(type_name), FieldKind::encoded, 0, 0, 1, {}};
  schema.encoding = std::move(encoding);
  validate_schema(schema);
  return schema;
}

bool fits(const Schema& schema, std::span<const std::byte> bytes) noexcept {
  return detail::ValueRule(schema).admits(bytes);
}

void validate_value(const Schema& schema, std::span<const std::byte> bytes) {
  using namespace detail;
  if (fits(schema, bytes)) return;
  fail(Errc::type_mismatch, "these ", bytes.size(), " bytes are not a value of ",
       summary_of(schema), form_of_values(schema));
}

ArrayParts array_parts(const Schema& schema, std::span<const std::byte> bytes) {
  using namespace detail;
  if (schema.kind != FieldKind::array || schema.fields.empty()) {
    fail(Errc::type_mismatch, summary_of(schema), " is not an array");
  }
  validate_value(schema, bytes);
  const Field& item = schema.fields.back();
  const Field* const header = schema.fields.size() > 1 ? &schema.fields.front() : nullptr;
  const std::span<const std::byte> items = bytes.subspan(schema.size);
  return {.header_type = header,
          .item_type = &item,
          .header = bytes.first(header != nullptr ? header->size * header->count : 0),
          .items = items,
          .count = items.size() / (item.size * item.count)};
}

}  // namespace latchbus
