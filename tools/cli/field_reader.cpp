#include "field_reader.hpp"

#include <utility>

#include "common/array_json.hpp"
#include "common/encoded/encoded_json.hpp"
#include "common/json_object.hpp"
#include "common/json_path.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

/// Stands for the number of an array's items, as in a filter.
constexpr const char* kItemCount = "count";

}  // namespace

FieldReader::FieldReader(const Schema* schema, const Value& value,
                         std::span<const std::string> paths)
    : schema_(schema), bytes_(chars_of(value.bytes())) {
  if (schema == nullptr) {
    try {
      whole_ = parse_json(bytes_);
    } catch (const JsonError&) {
      whole_ = parse_json(json_bytes(bytes_));
    }
  } else if (schema->kind == FieldKind::encoded) {
    const Decoded shown = decode(*schema, bytes_, {.paths = paths});
    fault_ = shown.fault;
    whole_ = parse_json(shown.text);
  } else if (paths.empty() || schema->fields.empty() || schema->count != 1) {
    whole_ = parse_json(struct_to_json(*schema, bytes_));
  } else if (is_array_or_tensor(*schema)) {
    layout_ = layout_of(*schema, bytes_);
  }
}

std::optional<Json> FieldReader::at(const std::string& path) const {
  if (whole_) {
    return path == kWholeValue && whole_->type != Json::Type::object ? whole_
                                                                     : json_at(*whole_, path);
  }
  const bool is_array = schema_->kind == FieldKind::array;
  if (is_array && path == kItemCount) {
    return Json{Json::Type::number, std::to_string(array_parts(*schema_, bytes_of(bytes_)).count)};
  }
  std::optional<Field> field = field_at(layout_ ? *layout_ : *schema_, path);
  if (!field && is_array) field = field_at(*schema_, path);  // The header's fields may stand alone.
  if (!field) return std::nullopt;
  const std::size_t offset = std::exchange(field->offset, 0);
  return parse_json(struct_to_json(*field, bytes_.substr(offset, field->size * field->count)));
}

std::vector<std::string> FieldReader::names() const {
  if (schema_ == nullptr) return {};
  if (const auto reflection = reflection_of(*schema_)) return reflection->field_names();
  std::vector<std::string> all;
  for (const Field& field : (layout_ ? *layout_ : *schema_).fields) all.push_back(field.name);
  if (schema_->kind != FieldKind::array) return all;
  all.emplace_back(kItemCount);
  if (schema_->fields.size() > 1) {
    for (const Field& field : schema_->fields.front().fields) all.push_back(field.name);
  }
  return all;
}

}  // namespace latchbus::tools::cli
