#include "hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace latchbus {

Hash hash_of(std::span<const std::byte> bytes) noexcept {
  const Hash hash = XXH3_64bits(bytes.data(), bytes.size());
  return hash != 0 ? hash : 1;
}

}  // namespace latchbus
