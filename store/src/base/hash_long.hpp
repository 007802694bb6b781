// XXH3 of long inputs on x86-64. Each of these has a file that is compiled for its instructions,
// and that includes nothing which the linker could share with other files.
#pragma once

#include <cstddef>
#include <cstdint>

namespace latchbus::detail {

std::uint64_t hash_with_avx2(const void* bytes, std::size_t size, std::uint64_t seed) noexcept;
std::uint64_t hash_with_avx512(const void* bytes, std::size_t size, std::uint64_t seed) noexcept;

}  // namespace latchbus::detail
