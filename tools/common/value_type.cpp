#include "common/value_type.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <latchbus/describe.hpp>

#include "common/array_json.hpp"
#include "common/encoded/type_file.hpp"
#include "common/input_file.hpp"
#include "common/json.hpp"
#include "common/schema_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

constexpr std::size_t kMaxSchemaFileBytes = std::size_t{16} << 20;

constexpr std::array<std::pair<std::string_view, const Schema& (*)()>, 11> kNumberTypes{{
    {"bool", schema_of<bool>},
    {"i8", schema_of<std::int8_t>},
    {"i16", schema_of<std::int16_t>},
    {"i32", schema_of<std::int32_t>},
    {"i64", schema_of<std::int64_t>},
    {"u8", schema_of<std::uint8_t>},
    {"u16", schema_of<std::uint16_t>},
    {"u32", schema_of<std::uint32_t>},
    {"u64", schema_of<std::uint64_t>},
    {"f32", schema_of<float>},
    {"f64", schema_of<double>},
}};

std::string_view without_space_around(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// The JSON that text stands for, as a value of this field.
Json json_from_text(const Field& field, std::string_view text) {
  std::string_view word = without_space_around(text);
  if (is_string(field) && is_one_value(field)) {
    // Only what `get` could have printed is JSON. Any other text is the string itself.
    try {
      if (word.starts_with('"') || word.starts_with(R"({"base64")")) return parse_json(text);
    } catch (const JsonError&) {  // NOLINT(bugprone-empty-catch): such as `"a" or "b"`.
    }
    return {Json::Type::string, std::string(text)};
  }
  if (!has_fixed_size(field) || !is_one_value(field) || field.kind == FieldKind::structure ||
      field.kind == FieldKind::opaque || word.starts_with('"') || word.starts_with('[') ||
      word.starts_with('{')) {
    return parse_json(text);
  }
  if (field.kind == FieldKind::boolean) return truth_from_text(std::string(word));
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  return {Json::Type::string, std::string(word)};
}

}  // namespace

Json truth_from_text(const std::string& text) {
  const auto is = [&](const char* word) { return ::strcasecmp(text.c_str(), word) == 0; };
  if (is_text(text)) {
    if (is("true") || is("1") || is("on")) return {Json::Type::boolean, "true"};
    if (is("false") || is("0") || is("off")) return {Json::Type::boolean, "false"};
  }
  return {Json::Type::string, text};
}

Schema type_named(const std::string& word) {
  for (const auto& [name, schema] : kNumberTypes) {
    if (word == name) return schema();
    if (word == std::string(name) + "[]") return array_schema(schema());
  }
  if (word == "tensor") return tensor_schema();
  if (std::optional<Schema> encoded = encoded_type_named(word)) return *std::move(encoded);
  if (std::error_code unknown; word != "-" && !std::filesystem::exists(word, unknown) && !unknown) {
    throw std::invalid_argument(quote(word) + " is no type. Give one of " +
                                std::string(kTypeWords) + ", or a file that holds a schema");
  }
  try {
    const Json json = parse_json(read_file(word, kMaxSchemaFileBytes));
    const Json* const exported = json.find("schema");
    return schema_from_json(exported != nullptr ? *exported : json);
  } catch (const JsonError& error) {
    throw std::invalid_argument(input_name(word) + " does not hold a schema: " + error.what());
  } catch (const std::runtime_error& error) {
    throw std::invalid_argument(error.what());
  }
}

std::string bytes_from_text(const Schema& type, std::string_view text, std::string former) try {
  Json json;
  try {
    json = json_from_text(type, text);
  } catch (const JsonError& error) {
    throw JsonError(printable(type.name) + " is written as JSON: " + error.what());
  }
  // What an encoded value does not show may be another version's fields, which would go stale.
  return former.empty() || type.kind == FieldKind::encoded
             ? struct_from_json(type, json)
             : struct_from_json(type, json, std::move(former));
} catch (const JsonError& error) {
  throw std::invalid_argument(error.what());
}

void set_field(const Schema& type, std::string_view path, std::string_view text,
               std::string& bytes) {
  const Schema layout = is_array_or_tensor(type) ? layout_of(type, bytes) : type;
  std::optional<Field> field = field_at(layout, path);
  if (!field && type.kind == FieldKind::array) field = field_at(type, path);
  if (!field) {
    std::vector<std::string> names;
    names.reserve(layout.fields.size());
    for (const Field& member : layout.fields) names.push_back(member.name);
    throw std::invalid_argument(
        printable(type.name) + " has no field " + quote(path) +
        (names.empty() ? "" : ". It has " + printable(joined(names, ", "))));
  }
  const std::size_t offset = std::exchange(field->offset, 0);
  const std::size_t size = field->size * field->count;
  bytes.replace(offset, size, bytes_from_text(*field, text, bytes.substr(offset, size)));
}

}  // namespace latchbus::tools
