#include "hash.hpp"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace latchbus {

Hash hash_of(std::span<const std::byte> bytes) noexcept {
  const Hash hash = XXH3_64bits(bytes.data(), bytes.size());
  return hash != 0 ? hash : 1;
}

namespace detail {

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t random_identity() noexcept {
  std::uint64_t number = 0;
  if (getrandom(&number, sizeof number, GRND_NONBLOCK) >= 0) return number;
  return scramble(std::chrono::system_clock::now().time_since_epoch().count());  // Early in boot.
}

}  // namespace detail
}  // namespace latchbus
