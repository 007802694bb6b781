// Adding to an integer key. The sum is made under the key's lock, so no rival can make it retry.
#pragma once

#include <cstdint>
#include <string_view>

#include "context/context.hpp"

namespace latchbus::detail {

/// As `Bus::add`.
std::int64_t add_to_key(Context& bus, std::string_view name, std::int64_t amount);

}  // namespace latchbus::detail
