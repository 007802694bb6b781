// A bare futex, shared between processes.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace bench {

/// A number that one process raises and another sleeps on.
class alignas(128) FutexWord {
 public:
  void set(std::uint32_t number) {
    // [futex word] Pairs with the acquire in `await`.
    word_.store(number, std::memory_order_release);
    ::syscall(SYS_futex, &word_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }

  void await(std::uint32_t number) {
    // [futex word] Pairs with the release in `set`.
    for (std::uint32_t seen = 0; (seen = word_.load(std::memory_order_acquire)) != number;) {
      ::syscall(SYS_futex, &word_, FUTEX_WAIT, seen, nullptr, nullptr, 0);
    }
  }

 private:
  std::atomic<std::uint32_t> word_{0};
};

}  // namespace bench
