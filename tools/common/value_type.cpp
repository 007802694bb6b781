#include "common/value_type.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include <latchbus/describe.hpp>

#include "common/input_file.hpp"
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

Json truth_from_text(const std::string& text) {
  const auto is = [&](const char* word) { return ::strcasecmp(text.c_str(), word) == 0; };
  if (is_text(text)) {
    if (is("true") || is("1") || is("on")) return {Json::Type::boolean, "true"};
    if (is("false") || is("0") || is("off")) return {Json::Type::boolean, "false"};
  }
  return {Json::Type::string, text};
}

}  // namespace

Schema type_named(const std::string& word) {
  for (const auto& [name, schema] : kNumberTypes) {
    if (word == name) return schema();
  }
  if (std::error_code unknown; word != "-" && !std::filesystem::exists(word, unknown) && !unknown) {
    throw std::invalid_argument(quote(word) + " is no type. Give one of " +
                                std::string(kTypeWords) + ", or a file that holds a schema");
  }
  try {
    return schema_from_json(parse_json(read_file(word, kMaxSchemaFileBytes)));
  } catch (const JsonError& error) {
    throw std::invalid_argument(input_name(word) + " does not hold a schema: " + error.what());
  } catch (const std::runtime_error& error) {
    throw std::invalid_argument(error.what());
  }
}

Json json_from_text(const Field& field, std::string_view text) {
  std::string_view word = without_space_around(text);
  const bool is_leaf =
      is_one_value(field) && field.kind != FieldKind::structure && field.kind != FieldKind::opaque;
  if (!is_leaf || word.starts_with('"') || word.starts_with('[') || word.starts_with('{')) {
    try {
      Json json = parse_json(text);
      // "[idle]" and "[1]" are fine texts for a string.
      if (!is_leaf || field.kind != FieldKind::character || json.type != Json::Type::array) {
        return json;
      }
    } catch (const JsonError&) {
      if (!is_leaf || field.kind != FieldKind::character) throw;
    }
  }
  if (field.kind == FieldKind::character) return {Json::Type::string, std::string(text)};
  if (field.kind == FieldKind::boolean) return truth_from_text(std::string(word));
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  return {Json::Type::string, std::string(word)};
}

std::string bytes_from_text(const Schema& type, std::string_view text) try {
  Json json;
  try {
    json = json_from_text(type, text);
  } catch (const JsonError& error) {
    throw JsonError(printable(type.name) + " is written as JSON: " + error.what());
  }
  return struct_from_json(type, json);
} catch (const JsonError& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace latchbus::tools
