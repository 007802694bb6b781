// Keys and patterns, which follow MQTT 5's topic rules: `/` between levels, `+` for one level and
// `#` for the rest, so that `a/#` takes `a` too. They are UTF-8 without NUL, from 1 to
// `kMaxKeyBytes` bytes long, and do not start with `$`.
#pragma once

#include <string_view>

#include <latchbus/export.hpp>

namespace latchbus {

/// These throw `Errc::invalid_argument`, saying what is wrong and at which byte.
LATCHBUS_API void validate_key(std::string_view key);
LATCHBUS_API void validate_pattern(std::string_view pattern);

/// Whether a valid pattern takes a valid key.
LATCHBUS_API bool matches(std::string_view pattern, std::string_view key) noexcept;

}  // namespace latchbus
