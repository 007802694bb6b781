// Finds an attribute in a struct, and reads it from the struct's bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "filter/point.hpp"

namespace latchbus::detail {

/// Kept in shared memory, as part of a `FilterProgram`.
enum class FieldType : std::uint8_t {
  other,
  boolean,
  text,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  item_count,  ///< Of an array whose items start at `offset`, and have `size` bytes each.
};

struct FieldAccess {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  FieldType type = FieldType::other;
};

/// Where a name such as "arm.joints[2].angle" leads.
std::optional<FieldAccess> find_field(const Schema& schema, std::string_view name);

/// The enumerators of `mode`, if the name is "mode.name". `find_field` then gives the number, and
/// the attribute is that number's name.
std::vector<Enumerator> enumerators_named_by(const Schema& schema, std::string_view name);

/// Absent for a number that has no name.
PointView read_enumerator(FieldAccess field, std::span<const Enumerator> enumerators,
                          std::span<const std::byte> bytes) noexcept;

/// Throws unless the schema has that field, and it can be compared with each of those kinds.
void check_field(const Schema& schema, std::string_view name, Kinds compared_with);

/// Reads within `bytes` whatever `field` holds: a field that lies outside them is absent.
inline PointView read_field(FieldAccess field, std::span<const std::byte> bytes) noexcept {
  if (field.type == FieldType::item_count) [[unlikely]] {
    if (field.offset > bytes.size() || field.size == 0) return {};
    return point_of_unsigned((bytes.size() - field.offset) / field.size);
  }
  if (field.offset >= bytes.size()) return {};
  const std::span<const std::byte> rest = bytes.subspan(field.offset);
  const auto read = [&](auto value, auto point_of) {
    if (rest.size() < sizeof value) return PointView{};
    std::memcpy(&value, rest.data(), sizeof value);
    return point_of(value);
  };
  switch (field.type) {
    case FieldType::boolean:
      return point_of_boolean(rest.front() != std::byte{0});
    case FieldType::text: {
      const auto* const text = reinterpret_cast<const char*>(rest.data());
      return point_of_text({text, strnlen(text, std::min<std::size_t>(field.size, rest.size()))});
    }
    case FieldType::int8:
      return read(std::int8_t{}, point_of_signed);
    case FieldType::int16:
      return read(std::int16_t{}, point_of_signed);
    case FieldType::int32:
      return read(std::int32_t{}, point_of_signed);
    case FieldType::int64:
      return read(std::int64_t{}, point_of_signed);
    case FieldType::uint8:
      return read(std::uint8_t{}, point_of_unsigned);
    case FieldType::uint16:
      return read(std::uint16_t{}, point_of_unsigned);
    case FieldType::uint32:
      return read(std::uint32_t{}, point_of_unsigned);
    case FieldType::uint64:
      return read(std::uint64_t{}, point_of_unsigned);
    case FieldType::float32:
      return read(float{}, point_of_double);
    case FieldType::float64:
      return read(double{}, point_of_double);
    case FieldType::item_count:
    case FieldType::other:
      break;
  }
  return {kOtherKey};
}

}  // namespace latchbus::detail
