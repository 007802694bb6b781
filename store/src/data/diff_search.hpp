// Finds few edits that turn one byte string into another, in time linear in their sizes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include <latchbus/diff.hpp>

namespace latchbus::detail {

/// Reports the edits in order of offset. They may touch one another, but never overlap.
void find_edits(std::span<const std::byte> base, std::span<const std::byte> target,
                const std::function<void(const Diff::Edit&)>& report);

}  // namespace latchbus::detail
