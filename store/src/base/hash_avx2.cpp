#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash_long.hpp"

namespace latchbus::detail {

std::uint64_t hash_with_avx2(const void* bytes, std::size_t size, std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace latchbus::detail
