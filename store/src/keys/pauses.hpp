// How a reader of several keys gets its turn against writers that never rest.
//
// The reader names the busiest keys in a small table, each with a deadline, and advances the epoch.
// A writer stamps its key whenever the epoch has moved, and only there looks at the table. So this
// costs the fast path nothing. An entry is only a hint, and ends by itself: a reader that stops or
// dies needs no repair, and costs a writer `kLongestPause` at most.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/backoff.hpp"
#include "keys/key.hpp"

namespace latchbus::detail {

inline constexpr Duration kLongestPause = std::chrono::milliseconds(1);

/// A key's entry is | its number | the deadline in microseconds, which wraps |.
class Pause {
 public:
  explicit Pause(const Key& key) noexcept
      : entry_(key.segment().header().pauses[(scramble(key.number()) >> 32) % kPauseEntries]),
        number_(key.number()) {}

  /// For the reader, who then calls `begin_scan`.
  void request(std::uint64_t until_ns) const noexcept {
    entry_.store(std::uint64_t{number_} << 32 | microseconds(until_ns), kRelaxed);
  }
  void end() const noexcept {
    if (const std::uint64_t entry = entry_.load(kRelaxed); entry >> 32 == number_)
      replace_if(entry_, entry, 0);
  }

  /// For the writer. A request that is renewed meanwhile does not keep it longer.
  void observe() const noexcept {
    const std::uint64_t entry = entry_.load(kRelaxed);
    if (entry >> 32 != number_) [[likely]]
      return;
    const auto is_ahead = [&] {
      const std::uint32_t left = static_cast<std::uint32_t>(entry) - microseconds(now_ns());
      return std::chrono::microseconds(left) <= kLongestPause;
    };
    while (entry_.load(kRelaxed) == entry && is_ahead()) relax_cpu();
    replace_if(entry_, entry, 0);
  }

 private:
  static std::uint32_t microseconds(std::uint64_t time_ns) noexcept {
    return static_cast<std::uint32_t>(time_ns / 1000);
  }

  Word& entry_;
  KeyNumber number_;
};

}  // namespace latchbus::detail
