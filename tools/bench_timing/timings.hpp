// What two processes measured, round by round.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench_timing/statistics.hpp"

namespace latchbus::timing {

/// Where a virtual machine's host has put the two processors, as told by the floor. A round whose
/// floor changed class between its start and its end counts under `any` alone.
enum class Placement : std::uint8_t { one_core, near, far, any };

const char* name_of(Placement placement);
Placement placement_of(double floor_ns);

/// One process's part in one trial.
struct Part {
  Samples samples;
  double sleeps = 0;  ///< Voluntary context switches of its main thread.
};

/// One short stretch of timed work. A round has one trial of each case.
struct Trial {
  Part ping;
  Part echo;
};

/// The case that every run has. Its samples are round trips, in nanoseconds.
inline constexpr const char* kFloor = "floor";

struct Timings {
  std::vector<Placement> placements;
  std::map<std::string, std::vector<Trial>> trials_by_case;

  /// One figure from each of a case's trials.
  [[nodiscard]] Samples by_round(const std::string& name,
                                 const std::function<double(const Trial&)>& figure) const;
  /// The median of the pinging process's samples in each round.
  [[nodiscard]] Samples medians(const std::string& name) const;
  /// All of the pinging process's samples.
  [[nodiscard]] Samples pooled(const std::string& name, Placement placement = Placement::any) const;

  /// Those with enough rounds to give a figure.
  [[nodiscard]] std::vector<Placement> placements_seen() const;
  /// The placement must have a round.
  [[nodiscard]] double median_in(Placement placement, const Samples& by_round) const;
};

}  // namespace latchbus::timing
