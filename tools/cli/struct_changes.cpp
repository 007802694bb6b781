#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "field_changes.hpp"
#include "json_object.hpp"
#include "text.hpp"

namespace latchbus::cli {
namespace {

/// The bytes as JSON, read as whichever of the types has their size.
template <class Number, class... Others>
std::string number_json(std::string_view bytes) {
  if (bytes.size() == sizeof(Number)) {
    Number number{};
    std::memcpy(&number, bytes.data(), bytes.size());
    std::array<char, 64> digits{};
    const std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    return std::isfinite(number) ? text : quote(text);  // JSON has no infinity or NaN.
  }
  if constexpr (sizeof...(Others) > 0) {
    return number_json<Others...>(bytes);
  } else {
    return json_bytes(bytes);
  }
}

std::string leaf_json(FieldKind kind, std::string_view bytes) {
  switch (kind) {
    case FieldKind::boolean:
      return bytes.front() != 0 ? "true" : "false";
    case FieldKind::signed_integer:
      return number_json<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(bytes);
    case FieldKind::unsigned_integer:
      return number_json<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(bytes);
    case FieldKind::floating:
      return number_json<float, double, long double>(bytes);
    case FieldKind::character:
      return json_bytes(bytes.substr(0, bytes.find('\0')));
    default:
      return json_bytes(bytes);
  }
}

/// `before` and `after` are the structure that holds `field`.
void compare(const Field& field, const std::string& path, std::string_view before,
             std::string_view after, const ChangeVisitor& visit) {
  const bool is_string = field.kind == FieldKind::character;
  const std::size_t count = is_string ? 1 : field.count;
  const std::size_t size = is_string ? field.size * field.count : field.size;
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
    const FieldChange change{here.empty() ? "value" : here, leaf_json(field.kind, old_bytes),
                             leaf_json(field.kind, new_bytes)};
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

}  // namespace latchbus::cli
