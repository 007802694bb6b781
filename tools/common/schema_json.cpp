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

std::size_t size_from_json(const Json& member) {
  const std::string_view digits = member.text;
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
  if (error != std::errc() || end != digits.end()) refuse(member, "a whole number");
  return size;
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
      field.offset = size_from_json(member);
    } else if (member.name == "size") {
      field.size = size_from_json(member);
    } else if (member.name == "count") {
      field.count = size_from_json(member);
    } else if (member.name == "fields") {
      if (member.type != Json::Type::array) refuse(member, "an array");
      for (const Json& each : member.children) field.fields.push_back(field_from_json(each, true));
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
