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

/// `same_type`, with no allocation, since hot calls ask it.
bool agree(const Description& left, const Description& right) noexcept;

/// For messages: "Pose{x: float64, y: float64} (16 bytes)".
std::string summary_of(const Schema& schema);

}  // namespace latchbus::detail
