#include "common/struct_json.hpp"
#include "field_changes.hpp"

namespace latchbus::tools::cli {
namespace {

/// `before` and `after` are the structure that holds `field`.
void compare(const Field& field, const std::string& path, std::string_view before,
             std::string_view after, const ChangeVisitor& visit) {
  const std::size_t count = is_one_value(field) ? 1 : field.count;
  const std::size_t size = is_one_value(field) ? field.size * field.count : field.size;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view old_bytes = before.substr(field.offset + index * size, size);
    const std::string_view new_bytes = after.substr(field.offset + index * size, size);
    if (old_bytes == new_bytes) continue;
    const std::string here = count == 1 ? path : element_path(path, index);
    if (field.kind == FieldKind::structure) {
      for (const Field& member : field.fields) {
        compare(member, member_path(here, member.name), old_bytes, new_bytes, visit);
      }
      continue;
    }
    const FieldChange change{here.empty() ? "value" : here, leaf_to_json(field.kind, old_bytes),
                             leaf_to_json(field.kind, new_bytes)};
    if (change.before != change.after) visit(change);
  }
}

}  // namespace

void visit_struct_changes(const Schema& schema, std::string_view before, std::string_view after,
                          const ChangeVisitor& visit) {
  const std::size_t size = schema.size * schema.count;
  if (schema.kind == FieldKind::opaque || before.size() != size || after.size() != size) return;
  compare(schema, "", before, after, visit);
}

}  // namespace latchbus::tools::cli
