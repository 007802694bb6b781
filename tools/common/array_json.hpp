// Arrays and tensors as JSON. Any one value has a fixed size, so it is shown, compared and changed
// as the struct that has its layout:
//
//   {"header":{"frame":7},"items":[{"x":1,"y":2}]}
//   {"dtype":"uint8","shape":[2,3],"data":[[1,2,3],[4,5,6]]}
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

#include "common/json.hpp"

namespace latchbus::tools {

inline bool is_array_or_tensor(const Schema& schema) {
  return schema.kind == FieldKind::array || schema.kind == FieldKind::tensor;
}

/// How the items of an array, or the elements of a tensor, are written.
enum class Elements : std::uint8_t { listed, base64 };

/// The struct whose fields are this value's parts. Throws `JsonError` unless the bytes fit.
Schema layout_of(const Schema& schema, std::string_view bytes,
                 Elements elements = Elements::listed);

/// As `struct_from_json`. The items or the data may be in base64, or may stand alone, in which case
/// the header or the dtype is that of `former`. A tensor's shape may be left to its nesting.
std::string array_from_json(const Schema& schema, const Json& json, std::string former);
std::string tensor_from_json(const Json& json, std::string former);

}  // namespace latchbus::tools
