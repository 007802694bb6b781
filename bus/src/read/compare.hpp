// Comparing a page's stamps with a client's copy of them, by vector instructions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace latchbus::detail {

/// The first index at which the two differ, or `count`. `shared` may be changing meanwhile; each of
/// its words is aligned, so each is seen whole.
using FindDifference = std::size_t (*)(const std::uint64_t* shared, const std::uint64_t* seen,
                                       std::size_t count) noexcept;

struct Comparer {
  std::string_view name;
  FindDifference find_difference;
};

Comparer choose_comparer() noexcept;

}  // namespace latchbus::detail
