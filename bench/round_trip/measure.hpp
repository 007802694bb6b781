// Times round trips between two pinned processes, beside the floor.
//
// A virtual machine's host moves its cores about, and the floor can treble within seconds. So each
// round is a short block of the floor without `pause`, one with it, and one of each subject. A
// subject's ratio is the median, over the rounds, of its block's p50 to the faster floor's.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "round_trip/link.hpp"
#include "support/rows.hpp"

namespace bench {

struct Subject {
  /// Called in each of the two processes.
  std::function<std::unique_ptr<Link>(Role)> connect;
  /// Goes before the names of its figures, where a row has two subjects.
  std::string prefix{};
};

struct Schedule {
  std::size_t rounds;
  std::size_t trips_a_block;
};

// Blocks of a few milliseconds, for trips of under a microsecond, tens of them, and hundreds.
inline constexpr Schedule kPolledSchedule{.rounds = 1500, .trips_a_block = 2000};
inline constexpr Schedule kSleepingSchedule{.rounds = 200, .trips_a_block = 200};
inline constexpr Schedule kBulkSchedule{.rounds = 150, .trips_a_block = 20};

/// Takes one subject, or two that are also compared with each other.
Figures measure_round_trips(const std::vector<Subject>& subjects, Schedule schedule);

/// The subject's link is a `Burst`.
Figures measure_throughput(const Subject& subject, std::size_t rounds);

}  // namespace bench
