// What a bus knows of a key's type, so that a program without the type's source can read it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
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

  // Only a whole type can be one of these. Its values vary in size, and `size` is the least.
  array = 7,   ///< Its fields are "header", if it has one, and "items", which shows the first item.
  tensor = 8,  ///< Its fields are those of a `TensorHeader`.
  encoded = 9,  ///< A message in a format such as protobuf: see `Encoding`.
};

struct Enumerator {
  std::string name;
  std::int64_t value = 0;  ///< An unsigned one over `INT64_MAX` wraps. A `char` is from 0 to 255.

  friend bool operator==(const Enumerator&, const Enumerator&) = default;
};

/// How an encoded type's messages are written, in the words that MCAP uses.
struct Encoding {
  std::string name{};  ///< Such as "protobuf", "flatbuffer", "json" or "cdr".
  std::string
      descriptor_format{};   ///< Such as "protobuf", "jsonschema" or "ros2msg". May be empty.
  std::string descriptor{};  ///< Any bytes, up to `kMaxDescriptorBytes`. May be empty.

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

inline constexpr std::size_t kMaxDescriptorBytes = std::size_t{4} << 20;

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

  // For a whole type only.
  bool evolves = false;  ///< Other versions of this struct convert: see `LATCHBUS_EVOLVES`.
  Encoding encoding{};   ///< Of an `encoded` type.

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

/// Whether a key that has one may be given a value of the other: they are the same type, or are
/// versions of a struct that convert, of which at least one `evolves`.
LATCHBUS_API bool can_share_key(const Schema& left, const Schema& right);

/// The part of a type that a path such as "arm.joints[2].angle" leads to. It has the path for its
/// name, and its offset is from the start of the type. In an `array`, a path leads into the header,
/// with or without "header." before it.
LATCHBUS_API std::optional<Field> field_at(const Schema& schema, std::string_view path);

/// The same fields, with no dimensions, enumerators or units, and not marked as evolving.
LATCHBUS_API Schema without_details(Schema schema);

// Types whose values vary in size -----------------------------------------------------------------

/// The schema of `Array<Item>`, and of `Array<Item, Header>`.
LATCHBUS_API Schema array_schema(const Schema& item);
LATCHBUS_API Schema array_schema(const Schema& item, const Schema& header);
/// The one schema of every `Tensor`.
LATCHBUS_API Schema tensor_schema();
/// A value is the message itself. Two encoded types are the same if they have one name and one
/// encoding, and their descriptors do not conflict. Each value keeps its own descriptor.
LATCHBUS_API Schema encoded_schema(std::string type_name, Encoding encoding);

/// If so, every value has `size * count` bytes.
inline bool has_fixed_size(const Schema& schema) noexcept {
  return schema.kind <= FieldKind::structure;
}

/// Whether the bytes have a size, and for a tensor a header, that a value of this type can have. An
/// encoded message is not parsed.
LATCHBUS_API bool fits(const Schema& schema, std::span<const std::byte> bytes) noexcept;
/// Throws `Errc::type_mismatch` unless they fit.
LATCHBUS_API void validate_value(const Schema& schema, std::span<const std::byte> bytes);

/// Where an array's items start: after the header, at a multiple of the largest power of two that
/// divides an item's size, up to 64. That aligns them, and any language can work it out.
constexpr std::size_t items_offset(std::size_t header_bytes, std::size_t item_bytes) noexcept {
  const std::size_t step = std::clamp<std::size_t>(item_bytes & (0 - item_bytes), 1, 64);
  return (header_bytes + step - 1) / step * step;
}

/// Views of an array's schema and of its bytes.
struct ArrayParts {
  const Field* header_type = nullptr;  ///< Null if it has no header.
  const Field* item_type = nullptr;    ///< Its offset is that of the first item in the value.
  std::span<const std::byte> header;
  std::span<const std::byte> items;
  std::size_t count = 0;
};

/// Throws `Errc::type_mismatch` unless the schema is an array's, and the bytes fit it.
LATCHBUS_API ArrayParts array_parts(const Schema& schema, std::span<const std::byte> bytes);

}  // namespace latchbus
