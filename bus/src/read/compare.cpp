#include "read/compare.hpp"

#include <bit>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// The loads below race with writers by design, and what they find is only a reason to look at a
// key properly. So they are hidden from TSan.

#include "base/instructions.hpp"

namespace latchbus::detail {
namespace {

__attribute__((no_sanitize("thread"))) std::size_t find_portably(const std::uint64_t* shared,
                                                                 const std::uint64_t* seen,
                                                                 std::size_t count) noexcept {
  std::size_t index = 0;
  while (index < count && __atomic_load_n(shared + index, __ATOMIC_RELAXED) == seen[index]) ++index;
  return index;
}

#if defined(__x86_64__)

__attribute__((no_sanitize("thread"), target("avx512f"))) std::size_t find_with_avx512(
    const std::uint64_t* shared, const std::uint64_t* seen, std::size_t count) noexcept {
  std::size_t index = 0;
  for (; index + 8 <= count; index += 8) {
    const unsigned differing = _mm512_cmpneq_epu64_mask(_mm512_loadu_si512(shared + index),
                                                        _mm512_loadu_si512(seen + index));
    if (differing != 0) return index + static_cast<std::size_t>(std::countr_zero(differing));
  }
  return index + find_portably(shared + index, seen + index, count - index);
}

__attribute__((no_sanitize("thread"), target("avx2"))) std::size_t find_with_avx2(
    const std::uint64_t* shared, const std::uint64_t* seen, std::size_t count) noexcept {
  std::size_t index = 0;
  for (; index + 4 <= count; index += 4) {
    const __m256i same =
        _mm256_cmpeq_epi64(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(shared + index)),
                           _mm256_loadu_si256(reinterpret_cast<const __m256i*>(seen + index)));
    const auto equal = static_cast<unsigned>(_mm256_movemask_pd(_mm256_castsi256_pd(same)));
    if (equal != 15) return index + static_cast<std::size_t>(std::countr_one(equal));
  }
  return index + find_portably(shared + index, seen + index, count - index);
}

#elif defined(__aarch64__)

__attribute__((no_sanitize("thread"))) std::size_t find_with_neon(const std::uint64_t* shared,
                                                                  const std::uint64_t* seen,
                                                                  std::size_t count) noexcept {
  std::size_t index = 0;
  for (; index + 4 <= count; index += 4) {
    const uint64x2_t low = veorq_u64(vld1q_u64(shared + index), vld1q_u64(seen + index));
    const uint64x2_t high = veorq_u64(vld1q_u64(shared + index + 2), vld1q_u64(seen + index + 2));
    if (vmaxvq_u32(vreinterpretq_u32_u64(vorrq_u64(low, high))) != 0) break;
  }
  return index + find_portably(shared + index, seen + index, count - index);
}

#endif

}  // namespace

Comparer choose_comparer() noexcept {
  const std::string_view name = choose_instructions();
#if defined(__x86_64__)
  if (name == "avx512") return {name, find_with_avx512};
  if (name == "avx2") return {name, find_with_avx2};
#elif defined(__aarch64__)
  if (name == "neon") return {name, find_with_neon};
#endif
  return {name, find_portably};
}

}  // namespace latchbus::detail
