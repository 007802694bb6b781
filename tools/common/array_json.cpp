#include "common/array_json.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <latchbus/tensor.hpp>

#include "common/half_float.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

using Type = Json::Type;

// Layouts -----------------------------------------------------------------------------------------

Field items_field(Field item, std::size_t count) {
  if (item.dimensions.empty() && (item.count != 1 || is_string(item))) {
    item.dimensions = {item.count};
  }
  item.dimensions.insert(item.dimensions.begin(), count);
  item.count *= count;
  return item;
}

bool is_complex(DType dtype) { return dtype == DType::complex64 || dtype == DType::complex128; }

FieldKind kind_of(DType dtype) {
  if (dtype == DType::boolean) return FieldKind::boolean;
  if (dtype <= DType::int64) return FieldKind::signed_integer;
  return dtype <= DType::uint64 ? FieldKind::unsigned_integer : FieldKind::floating;
}

/// A complex number is a pair. With no elements it is `[]`, however long its other extents are.
Field data_field(const TensorHeader& header) {
  Field data{"data", kind_of(header.dtype), sizeof header, size_of(header.dtype), header.count, {}};
  data.dimensions.assign(header.shape.begin(), header.shape.begin() + header.rank);
  if (is_complex(header.dtype)) {
    data.size /= 2;
    data.count *= 2;
    data.dimensions.push_back(2);
  }
  if (header.count == 0) data.dimensions = {0};
  if (header.dtype == DType::bfloat16) data.unit = kBFloat16Unit;
  return data;
}

TensorHeader header_of(std::string_view tensor) {
  TensorHeader header;
  tensor.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

std::vector<Field> tensor_parts(const TensorHeader& header) {
  const Schema tensor = tensor_schema();
  Field shape = field_at(tensor, "shape").value();
  shape.count = header.rank;
  shape.dimensions = {shape.count};
  return {field_at(tensor, "dtype").value(), shape, data_field(header)};
}

// Reading -----------------------------------------------------------------------------------------

[[noreturn]] void refuse(const std::string& type, const std::string& fault) {
  throw JsonError(printable(type + ": " + fault));
}

/// The member that has the items or the data, or the JSON itself if it is only those.
const Json* body_of(const std::string& type, const Json& json, std::vector<std::string> names) {
  if (json.type == Type::array) return &json;
  const Json* const body = json.type == Type::object ? json.find(names.back()) : nullptr;
  if (body == nullptr) {
    refuse(type, json.excerpt() + " is not an array, nor an object with " + joined(names, ", "));
  }
  const std::string known = joined(names, ", ");
  for (JsonCursor member(json.children.text()); member.next();) {
    const std::string name = json_unquote(member.name());
    if (std::erase(names, name) == 0) {
      refuse(type, "the field " + quote(name) + " is given twice, or is not among " + known);
    }
  }
  return body;
}

const Json* member_of(const Json& json, std::string_view name) {
  return json.type == Type::object ? json.find(name) : nullptr;
}

void write_part(const std::string& type, Field part, const Json& json, std::string& bytes) {
  const std::size_t offset = std::exchange(part.offset, 0);
  const std::size_t size = part.size * part.count;
  part.name = member_path(type, part.name);
  bytes.replace(offset, size, struct_from_json(part, json, bytes.substr(offset, size)));
}

std::vector<std::size_t> shape_by_nesting(const Json& data, DType dtype) {
  std::vector<std::size_t> shape;
  for (Json level = data; level.type == Type::array; level = level.children.front()) {
    shape.push_back(level.children.size());
    if (level.children.empty()) return shape;
  }
  if (is_complex(dtype) && !shape.empty()) shape.pop_back();
  return shape;
}

std::vector<std::size_t> shape_as_given(const Json& json) {
  const auto refuse_shape = [&] {
    refuse("Tensor.shape", json.excerpt() + " is not an array of whole numbers");
  };
  if (json.type != Type::array) refuse_shape();
  std::vector<std::size_t> shape;
  for (const Json& extent : json.children) {
    const std::string_view digits = extent.text;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
    if (error != std::errc() || end != digits.end()) refuse_shape();
  }
  return shape;
}

DType dtype_for(const Json& json, std::string_view former) {
  const Json* const given = member_of(json, "dtype");
  if (given == nullptr && !former.empty()) return header_of(former).dtype;
  if (const std::optional<DType> named =
          given != nullptr ? dtype_named(given->text) : std::nullopt) {
    return *named;
  }
  std::vector<std::string> names;
  for (int number = 1; size_of(static_cast<DType>(number)) != 0; ++number) {
    names.emplace_back(to_string(static_cast<DType>(number)));
  }
  refuse("Tensor",
         R"(give a "dtype", as in {"dtype":"uint8","data":[[1,2],[3,4]]}, that is one of )" +
             joined(names, ", "));
}

TensorHeader header_for(const Json& json, const Json& data, std::string_view former) try {
  const DType dtype = dtype_for(json, former);
  const Json* const shape = member_of(json, "shape");
  if (shape == nullptr && data.type == Type::object) refuse("Tensor", "base64 needs a \"shape\"");
  return TensorHeader::make(
      dtype, shape != nullptr ? shape_as_given(*shape) : shape_by_nesting(data, dtype));
} catch (const Error& error) {
  throw JsonError(error.what());
}

}  // namespace

Schema layout_of(const Schema& schema, std::string_view bytes, Elements elements) try {
  Schema layout{schema.name, FieldKind::structure, 0, bytes.size(), 1, schema.fields};
  if (schema.kind == FieldKind::array) {
    const ArrayParts parts = array_parts(schema, bytes_of(bytes));
    layout.fields.back() = items_field(*parts.item_type, parts.count);
  } else {
    validate_value(schema, bytes_of(bytes));
    layout.fields = tensor_parts(header_of(bytes));
  }
  if (Field& body = layout.fields.back(); elements == Elements::base64) {
    body = {body.name, FieldKind::opaque, body.offset, body.size * body.count, 1, {}};
  }
  return layout;
} catch (const Error& error) {
  throw JsonError(printable(error.what()));
}

std::string array_from_json(const Schema& schema, const Json& json, std::string former) {
  const bool has_header = schema.fields.size() > 1;
  const Field& item = schema.fields.back();
  const Json& items = *body_of(
      schema.name, json,
      has_header ? std::vector<std::string>{"header", "items"} : std::vector<std::string>{"items"});
  const Json* const header = member_of(json, "header");
  if (has_header && header == nullptr && former.empty()) {
    refuse(schema.name, "the field \"header\" is missing");
  }
  std::string bytes = std::move(former);
  const std::size_t item_bytes = item.size * item.count;
  if (items.type == Type::array) {
    const std::size_t count = items.children.size();
    if (count > (kMaxValueBytes - schema.size) / item_bytes) {
      refuse(schema.name, counted(count, "item") + " are more than a value can hold");
    }
    bytes.resize(schema.size + count * item_bytes);
    if (count != 0) write_part(schema.name, items_field(item, count), items, bytes);
  } else if (items.type == Type::object) {
    bytes.resize(schema.size);
    bytes += bytes_from_json(items);
    if (!fits(schema, bytes_of(bytes))) {
      refuse(schema.name, "the base64 is not a whole number of items, of " +
                              counted(item_bytes, "byte") + " each");
    }
  } else {
    refuse(schema.name + ".items", items.excerpt() + " is not an array");
  }
  if (header != nullptr) write_part(schema.name, schema.fields.front(), *header, bytes);
  return bytes;
}

std::string tensor_from_json(const Json& json, std::string former) {
  const Json& data = *body_of("Tensor", json, {"dtype", "shape", "data"});
  const TensorHeader header = header_for(json, data, former);
  const auto refuse_data = [&] {
    refuse("Tensor.data", data.excerpt() + " is not the " + counted(header.count, "element") +
                              " of " + std::string(to_string(header.dtype)) +
                              " that the shape needs");
  };
  std::string bytes = std::move(former);
  bytes.resize(std::max(bytes.size(), sizeof header));
  std::memcpy(bytes.data(), &header, sizeof header);
  if (data.type == Type::object) {
    bytes.resize(sizeof header);
    bytes += bytes_from_json(data);
    if (bytes.size() != header.value_bytes()) refuse_data();
    return bytes;
  }
  // Before any memory is taken: each element needs a character at least.
  if (header.count > data.children.text().size() + 1) refuse_data();
  bytes.resize(header.value_bytes());
  if (header.count != 0) {
    write_part("Tensor", data_field(header), data, bytes);
  } else if (data.type != Type::array ||
             data.children.text().find_first_not_of("[],") != std::string_view::npos) {
    refuse_data();
  }
  return bytes;
}

}  // namespace latchbus::tools
