// How much of a bus's heap is in use, counting as free whatever can be freed or gathered.
#pragma once

#include <cstddef>

#include "context/context.hpp"

namespace latchbus::detail {

/// The header, the keys that have values, and each block in use with its share of its slab.
std::size_t occupied_bytes(const Context& bus);

}  // namespace latchbus::detail
