// Runs cases in two pinned processes, by turns, beside the floor.
//
// A virtual machine's host moves its cores about, and the floor can treble within seconds. So each
// round is a short trial of the floor without `pause`, one with it, and one of each case. The
// faster floor counts, and a ratio is taken within each round before the rounds are summed up.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "bench_timing/link.hpp"
#include "bench_timing/statistics.hpp"
#include "bench_timing/timings.hpp"

namespace latchbus::timing {

/// Does one process's part in a trial, and returns what it measured. The two start together.
using Turn = std::function<Samples()>;

struct Case {
  std::string name;
  /// Called once in each process, in the order of the cases. No turn starts until all have been.
  std::function<Turn(Role)> prepare;
};

struct Plan {
  /// Rounds are started for this long. There is at least one.
  Clock::duration duration = std::chrono::seconds(3);
  /// These are thrown away, while queues go round once and their pages are first touched.
  std::size_t warm_up_rounds = 5;
  /// See `run_pinned_pair`.
  int stop_descriptor = -1;
};

Timings run_rounds(const std::vector<Case>& cases, const Plan& plan = {});

/// The calling thread's voluntary context switches.
double sleeps_so_far();

}  // namespace latchbus::timing
