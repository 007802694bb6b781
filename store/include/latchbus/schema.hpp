// What a bus knows of a key's type, so that a program without the type's source can read it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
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

struct Field {
  std::string name;
  FieldKind kind = FieldKind::opaque;
  std::size_t offset = 0;     ///< From the start of the enclosing structure.
  std::size_t size = 0;       ///< Of one element.
  std::size_t count = 1;      ///< Elements in an array, over all its dimensions; otherwise 1.
  std::vector<Field> fields;  ///< The members of a `structure`.

  friend bool operator==(const Field&, const Field&) = default;
};

/// A whole type is a field at offset 0 that bears the type's name.
using Schema = Field;

/// For a schema made at run time. Throws `Errc::invalid_argument`, naming the field, unless every
/// field has a name and a size that suits its kind, and lies within its structure.
LATCHBUS_API void validate_schema(const Schema& schema);

}  // namespace latchbus
