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

TEST(WallClockLead, IsRightWhicheverReadingIsHeldUp) {
  const Duration pause = std::chrono::hours(1);
  for (int held_up = 0; held_up < 3; ++held_up) {
    int readings = 0;
    // The wall clock leads itself by nothing.
    const Duration lead = wall_lead_over([&] {
      return WallClock::now().time_since_epoch() + (readings++ == held_up ? pause : Duration{});
    });
    EXPECT_LT(abs(lead), pause / 2) << held_up;
  }
}

TEST(WallClockLead, GivesTheTimeOfDayOfAnEarlierTime) {
  const Duration ago = std::chrono::hours(1);
  const WallClock::time_point wanted = WallClock::now() - ago;
  EXPECT_LT(abs(to_wall_time(Clock::now() - ago) - wanted), ago / 60);
  EXPECT_LT(abs(Duration(wall_ns_at(now_ns() - ago.count())) - wanted.time_since_epoch()),
            ago / 60);
}

}  // namespace
}  // namespace latchbus::detail
