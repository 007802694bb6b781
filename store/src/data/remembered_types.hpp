// The descriptions of types that this process's values may name, but that no open bus has: a small
// value keeps no bus open, and a stream's message may be older than its bus. The list only grows,
// so it needs no lock.
#pragma once

#include "data/schema_codec.hpp"

namespace latchbus::detail {

/// Does nothing if there is no memory.
void remember_type(TypeTag tag, std::string_view text) noexcept;
/// Its text is empty if the tag is unknown, and is otherwise good for ever.
Description remembered_type(TypeTag tag) noexcept;

}  // namespace latchbus::detail
