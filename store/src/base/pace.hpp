// Keeps work whose cost grows with the bus to a small share of the time, however often it is asked
// for. Processes share the word that says when it may next be done.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.hpp"

namespace latchbus::detail {

class Pace {
 public:
  explicit Pace(Word& next_ns) noexcept : next_ns_(next_ns), start_ns_(now_ns()) {}

  /// A time too far ahead is from a process whose clock has another offset.
  [[nodiscard]] bool is_due() const noexcept {
    return next_ns_.load(kRelaxed) - start_ns_ > kLongestRestNs;
  }
  /// After the work.
  void rest() const noexcept {
    const std::uint64_t now = now_ns();
    next_ns_.store(now + std::min(kRestPerWork * (now - start_ns_), kLongestRestNs), kRelaxed);
  }

 private:
  static constexpr std::uint64_t kRestPerWork = 50;
  static constexpr std::uint64_t kLongestRestNs = 10'000'000'000;

  Word& next_ns_;
  std::uint64_t start_ns_;
};

}  // namespace latchbus::detail
