// Numbers by name, looked up without making a string.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace latchbus::detail {

struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
};

using NameMap = std::unordered_map<std::string, std::uint32_t, NameHash, std::equal_to<>>;

}  // namespace latchbus::detail
