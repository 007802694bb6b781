// What a bus knows of a key's type, so that a program without the type's source can read it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/export.hpp>

namespace latchbus {

enum class FieldKind : std::uint8_t {
  opaque = 0,  ///< Bytes of a type that was not described.
  boolean = 1,
  signed_integer = 2,
  unsigned_integer = 3,
  floating = 4,
  character = 5,  ///< An array of these is a string, ended by its first NUL or its last element.
  structure = 6,
};

struct Enumerator {
  std::string name;
  std::int64_t value = 0;  ///< An unsigned one over `INT64_MAX` wraps. A `char` is from 0 to 255.

  friend bool operator==(const Enumerator&, const Enumerator&) = default;
};

struct Field {
  std::string name;
  FieldKind kind = FieldKind::opaque;
  std::size_t offset = 0;     ///< From the start of the enclosing structure.
  std::size_t size = 0;       ///< Of one element.
  std::size_t count = 1;      ///< Elements in an array, over all its dimensions; otherwise 1.
  std::vector<Field> fields;  ///< The members of a `structure`.

  // The details. A description may leave out any of them.
  /// The extents of an array, outermost first, where `count` does not tell them: {3, 8}, or {1}.
  std::vector<std::size_t> dimensions{};
  std::vector<Enumerator> enumerators{};
  /// What a number counts, such as "ms" for `std::chrono::milliseconds`.
  std::string unit{};

  friend bool operator==(const Field&, const Field&) = default;
};

/// A whole type is a field at offset 0 that bears the type's name.
using Schema = Field;

/// For a schema made at run time. Throws `Errc::invalid_argument`, naming the field, unless every
/// field has a name and a size that suits its kind, and lies within its structure.
LATCHBUS_API void validate_schema(const Schema& schema);

/// Whether a value of one may be read as the other. They need the same name and size, and nothing
/// that both describe may differ. So opaque bytes agree with any fields, and an enumeration agrees
/// with a plain integer, and with a version of itself that has more enumerators.
LATCHBUS_API bool same_type(const Schema& left, const Schema& right);

/// The part of a type that a path such as "arm.joints[2].angle" leads to. It has the path for its
/// name, and its offset is from the start of the type.
LATCHBUS_API std::optional<Field> field_at(const Schema& schema, std::string_view path);

/// The same fields, with no dimensions, enumerators or units.
LATCHBUS_API Schema without_details(Schema schema);

}  // namespace latchbus
