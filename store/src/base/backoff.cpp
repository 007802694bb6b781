#include "base/backoff.hpp"

#include <atomic>
#include <thread>

#include <latchbus/detail/waits.hpp>

namespace latchbus::detail {
namespace {

std::atomic<WaitSupervisor> wait_supervisor{nullptr};

}  // namespace

void supervise_waits(WaitSupervisor supervisor) noexcept { wait_supervisor = supervisor; }

void Backoff::start_clock() noexcept {
  deadline_ = deadline_after(timeout_);
  next_question_ = deadline_after(kSupervisionInterval);
}

bool Backoff::sleep() {
  const Clock::time_point now = Clock::now();
  if (now >= deadline_) return false;
  if (now >= next_question_) {
    const WaitSupervisor should_go_on = wait_supervisor;
    if (should_go_on != nullptr && !should_go_on()) return false;
    next_question_ = deadline_after(kSupervisionInterval);
    return true;  // The answer may have taken longer than a nap.
  }
  std::this_thread::sleep_for(std::min<Duration>(nap_, deadline_ - now));
  nap_ = std::min<Duration>(nap_ * 2, kLongestNap);
  return true;
}

}  // namespace latchbus::detail
