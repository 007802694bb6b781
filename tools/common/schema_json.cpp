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
constexpr std::array<std::string_view, 7> kKindNames{"opaque", "bool", "int",   "uint",
                                                     "float",  "char", "struct"};

std::string field_to_json(const Field& field, bool is_member) {
  JsonObject object;
  object.text("name", field.name).text("kind", kKindNames.at(static_cast<std::size_t>(field.kind)));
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
  if (field.kind == FieldKind::structure) {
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
  if (name == kKindNames.end()) refuse(member, "opaque, bool, int, uint, float, char or struct");
  return static_cast<FieldKind>(name - kKindNames.begin());
}

Field field_from_json(const Json& json, bool is_member) {
  for (const std::string_view needed : {"name", "kind", "size", "offset"}) {
    if (json.find(needed) == nullptr && (is_member || needed != "offset")) {
      throw JsonError("in a schema, " + json.excerpt() + " has no " + quote(needed));
    }
  }
  Field field;
  for (const Json& member : json.children) {
    if (member.name == "name") {
      if (member.type != Json::Type::string) refuse(member, "a string");
      field.name = member.text;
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
      if (member.type != Json::Type::string) refuse(member, "a string");
      field.unit = member.text;
    } else {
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
