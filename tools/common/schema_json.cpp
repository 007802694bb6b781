#include "common/schema_json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include <latchbus/error.hpp>

#include "common/json_object.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

/// In the order of `FieldKind`.
constexpr std::array<std::string_view, 10> kKindNames{
    "opaque", "bool", "int", "uint", "float", "char", "struct", "array", "tensor", "encoded"};

std::string field_to_json(const Field& field, bool is_member) {
  JsonObject object;
  object.text("name", field.name).text("kind", kKindNames.at(static_cast<std::size_t>(field.kind)));
  if (field.kind == FieldKind::tensor) return object.str();
  if (field.kind == FieldKind::encoded) {
    const auto& [name, format, descriptor] = field.encoding;
    object.text("encoding", name);
    if (!format.empty()) object.text("descriptor_format", format);
    if (!descriptor.empty()) object.json("descriptor", json_bytes(descriptor));
    return object.str();
  }
  if (is_member) object.number("offset", field.offset);
  object.number("size", field.size);
  if (field.count != 1) object.number("count", field.count);
  if (!field.dimensions.empty()) {
    std::vector<std::string> extents(field.dimensions.size());
    std::ranges::transform(field.dimensions, extents.begin(),
                           [](std::size_t extent) { return std::to_string(extent); });
    object.json("dimensions", json_array(extents));
  }
  if (!field.enumerators.empty()) {
    JsonObject values;
    for (const auto& [name, value] : field.enumerators) values.json(name, std::to_string(value));
    object.json("enumerators", values.str());
  }
  if (!field.unit.empty()) object.text("unit", field.unit);
  if (field.evolves) object.boolean("evolves", true);
  if (field.kind == FieldKind::structure || field.kind == FieldKind::array) {
    std::vector<std::string> members(field.fields.size());
    std::ranges::transform(field.fields, members.begin(),
                           [](const Field& member) { return field_to_json(member, true); });
    object.json("fields", json_array(members));
  }
  return object.str();
}

[[noreturn]] void refuse(const Json& member, const std::string& wanted) {
  throw JsonError("in a schema, " + quote(member.name) + " is " + member.excerpt() + ", not " +
                  wanted);
}

template <class Number = std::size_t>
Number whole_from_json(const Json& member) {
  const std::string_view digits = member.text;
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) refuse(member, "a whole number");
  return number;
}

FieldKind kind_from_json(const Json& member) {
  const auto* const name = std::ranges::find(kKindNames, member.text);
  if (name == kKindNames.end())
    refuse(member, "opaque, bool, int, uint, float, char or struct, nor array, tensor or encoded");
  return static_cast<FieldKind>(name - kKindNames.begin());
}

const std::string& text_from_json(const Json& member) {
  if (member.type != Json::Type::string) refuse(member, "a string");
  return member.text;
}

/// False if the member is not one that only a whole type has.
bool take_whole_type_member(const Json& member, Field& type) {
  if (member.name == "evolves") {
    if (member.type != Json::Type::boolean) refuse(member, "true or false");
    type.evolves = member.text == "true";
  } else if (member.name == "encoding") {
    type.encoding.name = text_from_json(member);
  } else if (member.name == "descriptor_format") {
    type.encoding.descriptor_format = text_from_json(member);
  } else if (member.name == "descriptor") {
    type.encoding.descriptor = bytes_from_json(member);
  } else {
    return false;
  }
  return true;
}

Field field_from_json(const Json& json, bool is_member) {
  const auto need = [&](std::string_view name) -> const Json& {
    if (const Json* const found = json.find(name)) return *found;
    throw JsonError("in a schema, " + json.excerpt() + " has no " + quote(name));
  };
  need("name");
  const FieldKind kind = kind_from_json(need("kind"));
  if (kind != FieldKind::tensor && kind != FieldKind::encoded) need("size");
  if (is_member) need("offset");

  Field field = kind == FieldKind::tensor ? tensor_schema() : Field();
  for (const Json& member : json.children) {
    if (member.name == "name") {
      field.name = text_from_json(member);
    } else if (member.name == "kind") {
      field.kind = kind_from_json(member);
    } else if (member.name == "offset") {
      field.offset = whole_from_json(member);
    } else if (member.name == "size") {
      field.size = whole_from_json(member);
    } else if (member.name == "count") {
      field.count = whole_from_json(member);
    } else if (member.name == "fields") {
      if (member.type != Json::Type::array) refuse(member, "an array");
      for (const Json& each : member.children) field.fields.push_back(field_from_json(each, true));
    } else if (member.name == "dimensions") {
      if (member.type != Json::Type::array) refuse(member, "an array");
      for (const Json& each : member.children) field.dimensions.push_back(whole_from_json(each));
    } else if (member.name == "enumerators") {
      if (member.type != Json::Type::object) refuse(member, "an object");
      for (const Json& each : member.children) {
        field.enumerators.push_back({each.name, whole_from_json<std::int64_t>(each)});
      }
    } else if (member.name == "unit") {
      field.unit = text_from_json(member);
    } else if (!take_whole_type_member(member, field)) {
      throw JsonError("a schema has no member called " + quote(member.name));
    }
  }
  return field;
}

}  // namespace

std::string schema_to_json(const Schema& schema) { return field_to_json(schema, false); }

Schema schema_from_json(const Json& json) {
  Schema schema = field_from_json(json, false);
  try {
    validate_schema(schema);
  } catch (const Error& error) {
    throw JsonError(error.what());
  }
  return schema;
}

}  // namespace latchbus::tools
