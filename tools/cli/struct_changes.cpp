#include <span>

#include "common/struct_json.hpp"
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

void visit_struct_changes(const Schema& schema, std::string_view before, std::string_view after,
                          const ChangeVisitor& visit) {
  const std::size_t size = schema.size * schema.count;
  if (schema.kind == FieldKind::opaque || before.size() != size || after.size() != size) return;
  compare_field(schema, "", before, after, visit);
}

}  // namespace latchbus::tools::cli
