// A schema as JSON, and back:
//
//   {"name":"Pose","kind":"struct","size":16,"fields":[
//     {"name":"at","kind":"float","offset":0,"size":8,"count":2}]}
//
// The kinds are opaque, bool, int, uint, float, char and struct. `count` defaults to 1. A field
// may have details too: `"dimensions":[3,8]`, `"enumerators":{"idle":0}` and `"unit":"ms"`.
//
// A whole type may have `"evolves":true`, or be of these kinds:
//
//   {"name":"Tensor","kind":"tensor"}
//   {"name":"Array<float>","kind":"array","size":0,"fields":[{"name":"items",…}]}
//   {"name":"Goal","kind":"encoded","encoding":"protobuf","descriptor_format":"protobuf",
//    "descriptor":{"base64":"…"}}
#pragma once

#include <string>

#include <latchbus/schema.hpp>

#include "common/json.hpp"

namespace latchbus::tools {

std::string schema_to_json(const Schema& schema);

/// Throws `JsonError` unless the result passes `validate_schema`.
Schema schema_from_json(const Json& json);

}  // namespace latchbus::tools
