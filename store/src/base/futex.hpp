// Sleeping on a word that processes share.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <latchbus/types.hpp>

#include "base/shared_memory.hpp"

namespace latchbus::detail {

inline timespec to_timespec(Clock::time_point time) noexcept {
  const std::int64_t time_ns = time.time_since_epoch().count();
  return {time_ns / 1'000'000'000, time_ns % 1'000'000'000};
}

/// Returns at once unless the word is still `seen`, and may return early.
inline void futex_wait(HalfWord& word, std::uint32_t seen, Clock::time_point deadline) noexcept {
  const timespec until = to_timespec(deadline);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, seen,
          deadline == Clock::time_point::max() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

inline void futex_wake(HalfWord& word, int sleepers) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE, sleepers, nullptr, nullptr, 0);
}

}  // namespace latchbus::detail
