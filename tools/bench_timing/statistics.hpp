// Taking times, and summing them up.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace latchbus::timing {

using Clock = std::chrono::steady_clock;
using Samples = std::vector<double>;

inline double nanoseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::nano>(duration).count();
}

/// Comparable between processes.
inline double now_ns() { return nanoseconds(Clock::now().time_since_epoch()); }

/// Includes one reading of the clock.
double time_ns(const auto& work) {
  const Clock::time_point start = Clock::now();
  work();
  return nanoseconds(Clock::now() - start);
}

inline double percentile(Samples samples, double percent) {
  const auto rank = static_cast<std::size_t>(percent / 100 * static_cast<double>(samples.size()));
  const auto chosen =
      samples.begin() + static_cast<std::ptrdiff_t>(std::min(rank, samples.size() - 1));
  std::ranges::nth_element(samples, chosen);
  return *chosen;
}

inline double median(Samples samples) { return percentile(std::move(samples), 50); }

inline double mean(const Samples& samples) {
  return std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
}

/// What `time_ns` adds to the work.
inline double clock_reading_ns() {
  Samples times_ns(1000);
  std::ranges::generate(times_ns, [] { return time_ns([] {}); });
  return median(std::move(times_ns));
}

inline Samples ratios(Samples numerators, const Samples& denominators) {
  for (std::size_t round = 0; round < numerators.size(); ++round) {
    numerators[round] /= denominators[round];
  }
  return numerators;
}

/// Divides each round's figures first, so that a machine whose speed drifts cancels out.
inline double median_ratio(Samples numerators, const Samples& denominators) {
  return median(ratios(std::move(numerators), denominators));
}

}  // namespace latchbus::timing
