#include "base/hash.hpp"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash_long.hpp"
#include "base/instructions.hpp"

namespace latchbus {
namespace {

/// Up to here XXH3 uses no vectors.
constexpr std::size_t kLongestShortInput = 240;

/// Chosen as the library loads, so that no hot call need. Until then it is empty.
[[maybe_unused]] const std::string_view hash_instructions = detail::choose_instructions();

std::uint64_t hash_long(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
#if defined(__x86_64__)
  if (hash_instructions == "avx512")
    return detail::hash_with_avx512(bytes.data(), bytes.size(), seed);
  if (hash_instructions == "avx2") return detail::hash_with_avx2(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace

Hash hash_of(std::span<const std::byte> bytes) noexcept {
  const Hash hash = bytes.size() <= kLongestShortInput ? XXH3_64bits(bytes.data(), bytes.size())
                                                       : hash_long(bytes, 0);
  return hash != 0 ? hash : 1;
}

namespace detail {

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed) noexcept {
  return bytes.size() <= kLongestShortInput ? XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed)
                                            : hash_long(bytes, seed);
}

std::uint64_t random_identity() noexcept {
  std::uint64_t number = 0;
  if (getrandom(&number, sizeof number, GRND_NONBLOCK) >= 0) return number;
  return scramble(std::chrono::system_clock::now().time_since_epoch().count());  // Early in boot.
}

}  // namespace detail
}  // namespace latchbus
