// Copying a store while it is written.
//
// The logs are locked together only to read where each ends, which is the instant that is copied.
// Records never change, and a segment that is mapped outlasts its deletion, so the copying itself
// needs no lock.
#pragma once

#include <filesystem>

#include "context/context.hpp"

namespace latchbus::detail {

/// `directory` must be absent or empty. It becomes a whole store, or stays as it was.
void back_up(Context& bus, const std::filesystem::path& directory);

}  // namespace latchbus::detail
