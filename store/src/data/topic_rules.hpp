// What the library needs to know about keys and patterns, beyond <latchbus/topic.hpp>.
#pragma once

#include <string_view>

#include <latchbus/topic.hpp>

namespace latchbus::detail {

bool is_valid_key(std::string_view key) noexcept;

/// The level of a key or pattern that starts at an offset. "a/" has an empty one at offset 2.
inline std::string_view level_at(std::string_view text, std::size_t offset) noexcept {
  return text.substr(offset, text.find('/', offset) - offset);
}

/// What every key under the pattern starts with.
std::string_view literal_prefix(std::string_view pattern) noexcept;

/// Of two patterns that take one key: whether the first says more about it, from the left.
bool more_specific(std::string_view pattern, std::string_view other) noexcept;

}  // namespace latchbus::detail
