// A value of any type as JSON, by field name, and back. docs/command-line.md gives the form.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "common/json.hpp"

namespace latchbus::tools {

/// On one line, and safe to print. Throws `JsonError` unless the bytes fit the schema.
std::string struct_to_json(const Schema& schema, std::string_view bytes);

/// The start of that, and then "..." if there is more.
std::string struct_preview(const Schema& schema, std::string_view bytes);

/// The bytes, with padding zeroed. Throws `JsonError`, naming the field, if one is missing,
/// unknown, of the wrong type or out of range.
std::string struct_from_json(const Schema& schema, const Json& json);

/// Like `struct_from_json`, but keeps all of `bytes` that the JSON does not contradict: padding,
/// undescribed fields, the payload of a NaN, and what follows a string's end.
std::string struct_from_json(const Schema& schema, const Json& json, std::string bytes);

/// The lengths of the JSON arrays that hold a field's elements, outermost first. A string, or a run
/// of undescribed bytes, is one JSON value.
std::vector<std::size_t> json_shape(const Field& field);

inline bool is_one_value(const Field& field) { return json_shape(field).empty(); }

inline bool is_string(const Field& field) {
  return field.kind == FieldKind::character && field.enumerators.empty();
}

/// One number, enumerator, truth value, string or run of undescribed bytes.
std::string leaf_to_json(const Field& field, std::string_view bytes);

}  // namespace latchbus::tools
