#include "base/fork_delay.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace latchbus::detail {
namespace {

// Each side counts itself in before it reads the other's count, so at least one sees the other.
constinit std::atomic<int> delays_of_forks = 0;
constinit std::atomic<int> forks_under_way = 0;

void wait_for_zero(const std::atomic<int>& count) {
  while (count != 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void begin_fork() {
  ++forks_under_way;
  wait_for_zero(delays_of_forks);
}

}  // namespace

ForkDelay::ForkDelay() noexcept {
  if (!kIsNeeded) return;
  for (++delays_of_forks; forks_under_way != 0; ++delays_of_forks) {
    --delays_of_forks;
    wait_for_zero(forks_under_way);
  }
}

ForkDelay::~ForkDelay() {
  if (kIsNeeded) --delays_of_forks;
}

void ForkDelay::set_up() noexcept {
  if (!kIsNeeded) return;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(
        begin_fork, [] { --forks_under_way; }, [] { forks_under_way = delays_of_forks = 0; });
  });
}

}  // namespace latchbus::detail
