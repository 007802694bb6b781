#include "base/clock.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace latchbus::detail {
namespace {

/// Whether the clock counts cycles as soon as a pause is over. A reading that is interrupted does
/// not count, so it has several tries.
bool counts_cycles_after_a_pause(FastClock& clock) {
  for (int tries = 0; tries < 100; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    clock.now();
    const std::uint64_t reading_ns = clock.now();
    if (std::uint64_t time_ns = 0; clock.extrapolate(time_ns)) {
      EXPECT_NEAR(static_cast<double>(time_ns - reading_ns), 0, 1e6);
      return true;
    }
  }
  return false;
}

TEST(FastClock, CountsCyclesFromTheStartOfABurstUntilItIsStopped) {
  if (!cycle_counter_is_trusted()) GTEST_SKIP() << "this processor lacks a trusted cycle counter";
  SuspendedTime suspended{};
  suspended.update();
  FastClock clock;
  clock.start(true, suspended);
  ASSERT_TRUE(counts_cycles_after_a_pause(clock));

  clock.require_reading();
  std::uint64_t time_ns = 0;
  EXPECT_FALSE(clock.extrapolate(time_ns));
}

}  // namespace
}  // namespace latchbus::detail
