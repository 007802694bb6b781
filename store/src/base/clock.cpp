#include "base/clock.hpp"

#include <fstream>
#include <string>

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kWindowCycles = 1 << 19;  // About 0.2 ms.
constexpr std::uint64_t kBaselineNs = 10'000'000;
/// A longer one would overflow the rate's fraction.
constexpr std::uint64_t kLongestBaselineNs = 4'000'000'000;
/// A reading that took longer was interrupted, and does not tie the two clocks together.
constexpr std::uint64_t kCleanReadingCycles = 512;

/// Less than any suspension, and more than the doubt in a reading, so that times never jitter.
constexpr Duration kSlack = std::chrono::microseconds(100);

}  // namespace

bool cycle_counter_is_trusted() {
#if defined(__x86_64__)
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  return source == "tsc";
#else
  return false;  // Whatever an emulator shows of its host.
#endif
}

void SuspendedTime::update() noexcept {
  // The truth lies between these, however long this thread was held up between the readings.
  const Duration earlier = time_since_boot();
  const Duration awake = Clock::now().time_since_epoch();
  const Duration least = earlier - awake;
  const Duration most = time_since_boot() - awake;
  if (get() < least - kSlack || get() > most + kSlack) ns_.store(least.count(), kRelaxed);
}

void FastClock::start(bool use_cycles, SuspendedTime& suspended) noexcept {
  *this = {};
  use_cycles_ = use_cycles;
  suspended_ = &suspended;
  suspended_seen_ = suspended.get();
}

std::uint64_t FastClock::take_reading() noexcept {
  const std::uint64_t before = use_cycles_ ? cycles() : 0;
  const std::uint64_t time = now_ns();
  const bool is_clean = use_cycles_ && cycles() - before <= kCleanReadingCycles;
  window_cycles_ = 0;
  const std::uint64_t span = time - baseline_ns_;
  // The bus is touched only after a suspension, so a publish's path does not depend on the time.
  if (span >= kBaselineNs) {
    const Duration earlier = time_since_boot();
    if (earlier - Clock::now().time_since_epoch() > suspended_seen_ + kSlack) {
      suspended_->update();
      suspended_seen_ = suspended_->get();
      baseline_ns_ = 0;  // One clock has stopped and not the other, so this span gives no rate.
      return time;
    }
  }
  if (!use_cycles_ && span >= kBaselineNs) baseline_ns_ = time;
  if (!is_clean) return time;

  // The rate is measured again and again, so that it follows NTP. It is kept over a pause, or each
  // burst would start with 10 ms of readings.
  if (span >= kBaselineNs) {
    if (span < kLongestBaselineNs && before > baseline_cycles_) {
      ns_per_cycle_ = (span << kFractionBits) / (before - baseline_cycles_);
    }
    baseline_cycles_ = before;
    baseline_ns_ = time;
  }
  anchor_cycles_ = before;
  anchor_ns_ = time;
  if (ns_per_cycle_ != 0) window_cycles_ = kWindowCycles;
  return time;
}

}  // namespace latchbus::detail

latchbus::WallClock::time_point latchbus::to_wall_time(Clock::time_point time) noexcept {
  const Duration lead = detail::wall_lead_over([] { return Clock::now().time_since_epoch(); });
  return WallClock::time_point(time.time_since_epoch() + lead);
}
