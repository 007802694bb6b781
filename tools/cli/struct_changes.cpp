#include <span>

#include "common/array_json.hpp"
#include "common/encoded/encoded_json.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"
#include "field_changes.hpp"

namespace latchbus::tools::cli {
namespace {

void compare_field(const Field& field, const std::string& path, std::string_view before,
                   std::string_view after, const ChangeVisitor& visit);

/// `before` and `after` are an array of that shape, or with no shape one element.
void compare(const Field& field, std::span<const std::size_t> shape, const std::string& path,
             std::string_view before, std::string_view after, const ChangeVisitor& visit) {
  if (before == after) return;
  if (!shape.empty()) {
    const std::size_t size = before.size() / shape.front();
    for (std::size_t index = 0; index < shape.front(); ++index) {
      const std::string_view old_bytes = before.substr(index * size, size);
      const std::string_view new_bytes = after.substr(index * size, size);
      if (old_bytes == new_bytes) continue;
      compare(field, shape.subspan(1), element_path(path, index), old_bytes, new_bytes, visit);
    }
  } else if (field.kind == FieldKind::structure) {
    for (const Field& member : field.fields) {
      compare_field(member, member_path(path, member.name), before, after, visit);
    }
  } else {
    const FieldChange change{path.empty() ? "value" : path, leaf_to_json(field, before),
                             leaf_to_json(field, after)};
    if (change.before != change.after) visit(change);
  }
}

/// `before` and `after` are the structure that holds `field`.
void compare_field(const Field& field, const std::string& path, std::string_view before,
                   std::string_view after, const ChangeVisitor& visit) {
  const std::size_t size = field.size * field.count;
  compare(field, json_shape(field), path, before.substr(field.offset, size),
          after.substr(field.offset, size), visit);
}

}  // namespace

void visit_struct_changes(const Schema& old_type, std::string_view before, const Schema& new_type,
                          std::string_view after, const ChangeVisitor& visit) {
  const auto has_fields = [](const Schema& type, std::string_view bytes) {
    return type.kind != FieldKind::opaque && fits(type, bytes_of(bytes));
  };
  if (!has_fields(old_type, before) || !has_fields(new_type, after) ||
      !can_share_key(old_type, new_type)) {
    return;
  }
  if (old_type.kind == FieldKind::encoded) {
    const Decoded old_value = decode(old_type, before);
    const Decoded new_value = decode(new_type, after);
    if (old_value.has_fields && new_value.has_fields)
      visit_json_changes(old_value.text, new_value.text, visit);
    return;
  }
  const Schema layout = is_array_or_tensor(old_type) ? layout_of(old_type, before) : old_type;
  if (layout == (is_array_or_tensor(new_type) ? layout_of(new_type, after) : new_type)) {
    compare_field(layout, "", before, after, visit);
  } else {
    visit_json_changes(struct_to_json(old_type, before), struct_to_json(new_type, after), visit);
  }
}

}  // namespace latchbus::tools::cli
