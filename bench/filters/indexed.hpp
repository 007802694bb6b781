// A `FilterIndex`, used through the public API, and ways to run and check any matcher.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include <latchbus/filter_index.hpp>

#include "bench_timing/statistics.hpp"
#include "filters/matcher.hpp"
#include "support/rows.hpp"

namespace bench::filters {

/// More than any cache can hold the leaves of.
inline constexpr std::size_t kEvents = 50'000;

class Indexed final : public Matcher {
 public:
  /// `simd` is a value for `$LATCHBUS_SIMD`.
  explicit Indexed(const latchbus::FilterIndexOptions& options = {}, const char* simd = nullptr);

  /// Returns the seconds spent parsing and adding, and then waiting for the trees to be built.
  double load(std::span<const Ranges> filters);
  /// Matches events until the index has adapted to them. One that is not adaptive is rebuilt once.
  void train(std::span<const Values> events);

  /// Setting the event's attributes is part of the work.
  std::span<const std::uint32_t> match(const Values& event) override;

  latchbus::FilterIndex& index() { return index_; }

 private:
  bool adaptive_;
  latchbus::FilterIndex index_;
  latchbus::Event event_;
  std::array<latchbus::Attribute, kAttributes> attributes_{};
};

struct Tally {
  double events = 0;
  double matches = 0;
  double seconds = 0;
  double longest_ns = 0;  ///< Of one event.

  [[nodiscard]] double rate() const { return events / seconds; }
  Tally& operator+=(const Tally& other);
};

/// Feeds a matcher its events, round and round, each run going on from where the last one stopped.
class Feed {
 public:
  Feed(Matcher& matcher, std::span<const Values> events) : matcher_(&matcher), events_(events) {}

  /// Reads the clock after each event, which counts against the quickest matchers most.
  Tally run_for(Clock::duration duration);

 private:
  Matcher* matcher_;
  std::span<const Values> events_;
  std::size_t next_ = 0;
};

/// The rates of two matchers over alternating trials.
std::array<Samples, 2> rates_in_turn(Matcher& one, Matcher& other, std::span<const Values> events);

/// Fails the row unless both give the same ids, and there are some.
void require_same_matches(Matcher& tested, Matcher& reference, std::span<const Values> events);

}  // namespace bench::filters
