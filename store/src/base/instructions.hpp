// Vector code is chosen at run time, so that one build serves every processor.
#pragma once

#include <cstdlib>
#include <string_view>

namespace latchbus::detail {

/// "avx512", "avx2", "neon" or "portable": the best that this processor has, unless
/// `$LATCHBUS_SIMD` names another that it has.
inline std::string_view choose_instructions() noexcept {
  const char* const wanted = secure_getenv("LATCHBUS_SIMD");
  std::string_view best = "portable";
  // From worst to best, stopping at the one that is asked for.
  [[maybe_unused]] const auto offer = [&](bool available, std::string_view better) {
    if (available && (wanted == nullptr || best != wanted)) best = better;
  };
#if defined(__x86_64__)
  __builtin_cpu_init();  // The caller may be a static constructor that runs before the library's.
  offer(__builtin_cpu_supports("avx2"), "avx2");
  offer(__builtin_cpu_supports("avx512f"), "avx512");
#elif defined(__aarch64__)
  offer(true, "neon");
#endif
  return best;
}

}  // namespace latchbus::detail
