// A FlatBuffers schema that has been checked, so that its reader and writer can trust it.
//
// The format's own reflection trusts the indices, sizes and offsets in a binary schema. Here a
// scalar or a struct becomes a `Field`, which the code for C++ structs then shows and writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/encoded/reflection.hpp"

namespace latchbus::tools {

/// Of a field, an element of a vector, or a member of a union.
struct FlatType {
  enum class Kind : std::uint8_t { fixed, string, table, union_member };

  Kind kind = Kind::fixed;
  Field fixed{};
  std::size_t alignment = sizeof(std::uint32_t);
  std::size_t index = 0;  ///< In `FlatSchema::tables`, or in `FlatSchema::unions`.

  /// In its table or vector, where all but the fixed types are offsets.
  [[nodiscard]] std::size_t inline_size() const {
    return kind == Kind::fixed ? fixed.size : sizeof(std::uint32_t);
  }
};

struct FlatField {
  std::string name;
  std::uint16_t slot = 0;  ///< Its place in the vtable, in bytes.
  FlatType type{};
  bool is_vector = false;
  bool is_required = false;
  bool is_key = false;
  std::size_t vector_alignment = 1;
  std::optional<std::string> default_bytes{};  ///< What a scalar is when it is absent.
};

struct FlatTable {
  /// In the order of their slots, but for the deprecated ones. A union's field comes straight after
  /// the one with its type, which is a byte, or a vector of them.
  std::vector<FlatField> fields;
};

struct FlatSchema {
  /// Throws `JsonError` if the descriptor is malformed, or has no table of that name.
  FlatSchema(const std::string& type, std::string_view descriptor);

  std::string name;
  std::string file_identifier;  ///< Four bytes, or none.
  std::size_t root = 0;
  std::vector<FlatTable> tables;
  std::vector<std::map<std::uint8_t, FlatType>> unions;
  /// By a struct's name, the field that a vector of it is sorted by.
  std::map<std::string, std::string> struct_keys;
};

/// The format's verifier has the same limit.
inline constexpr std::size_t kMaxFlatDepth = 64;

std::string flatbuffer_to_json(const FlatSchema& schema, std::string_view bytes,
                               const Selection& selection);
std::string flatbuffer_from_json(const FlatSchema& schema, const Json& json);

/// The name of a binary schema's `root_type`, or nothing. Empty too if it is no binary schema.
std::string flatbuffer_root_type(std::string_view descriptor);

}  // namespace latchbus::tools
