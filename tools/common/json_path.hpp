// Finds a part of a JSON value by a path such as `arm.joints[2].angle`.
#pragma once

#include <optional>
#include <string_view>

#include "common/json.hpp"

namespace latchbus::tools {

/// Empty if the path leads nowhere. A member's own name may have dots and brackets.
std::optional<Json> json_at(const Json& json, std::string_view path);

/// Whether the path leads to that member of the outermost object, or into it.
bool path_starts_at(std::string_view path, std::string_view member);

}  // namespace latchbus::tools
