// Hashes are the same whichever instructions make them.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

[[noreturn]] void exit_with_the_count_of_wrong_hashes() {
  const std::string text = patterned(70'000, 1);
  int wrong = 0;
  for (std::size_t size = 0; size + 8 <= text.size(); size += size < 2100 ? 1 : 997) {
    const auto bytes = std::as_bytes(std::span(text)).subspan(size % 8, size);
    if (hash_of(bytes) != XXH3_64bits(bytes.data(), bytes.size())) ++wrong;
  }
  _exit(std::min(wrong, 255));
}

// A process chooses once, so each choice gets a program of its own.
TEST(Hash, IsXxh3AtEveryLengthWithEveryKindOfVector) {
#if defined(__x86_64__)
  testing::GTEST_FLAG(death_test_style) = "threadsafe";  // GoogleTest 1.11 has no GTEST_FLAG_SET.
#endif
  for (const char* instructions : {"portable", "avx2", "avx512"}) {
    setenv("LATCHBUS_SIMD", instructions, 1);
    EXPECT_EXIT(exit_with_the_count_of_wrong_hashes(), testing::ExitedWithCode(0), "")
        << instructions;
  }
  unsetenv("LATCHBUS_SIMD");
}

}  // namespace
}  // namespace latchbus::test
