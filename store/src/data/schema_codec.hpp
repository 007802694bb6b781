// Schemas as a bus stores them: a line for each field, then a line for each of its details, and
// then its members. docs/disk-format.md gives the lines.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <latchbus/describe.hpp>

namespace latchbus::detail {

std::string encode_schema(const Schema& schema);
Schema decode_schema(std::string_view text);

/// A view of what a `TypeInfo` or a bus knows of a type.
struct Description {
  TypeTag tag = 0;
  std::uint32_t alias = 0;
  std::string_view text{};  ///< Empty if it is not known.
};

inline Description description_of(const TypeInfo& type) noexcept {
  return {type.tag, type.alias, type.text};
}

/// `same_type`. Hot calls ask it, so it allocates only to compare two descriptors.
bool agree(const Description& left, const Description& right) noexcept;

/// Whether `can_share_key` is worth asking: they have one name, and one evolves or is encoded.
bool may_be_versions(std::string_view text, const TypeInfo& type) noexcept;

/// Whether two fields' units and enumerators agree, whatever their sizes.
bool meanings_agree(const Field& left, const Field& right);

/// For messages: "Pose{x: float64, y: float64} (16 bytes)".
std::string summary_of(const Schema& schema);
/// For messages: "float64[3]".
std::string type_of_field(const Field& field);

}  // namespace latchbus::detail
