// The case of a ping-pong.
#pragma once

#include <cstddef>
#include <string>

#include "bench_timing/link.hpp"
#include "bench_timing/rounds.hpp"
#include "bench_timing/timings.hpp"

namespace latchbus::timing {

/// About a millisecond's worth, when both sides poll shared memory.
inline constexpr std::size_t kPolledTripsATrial = 2000;

/// The pinging process's samples are the trips' times, in nanoseconds.
Case round_trips(const std::string& name, const Connect& connect, std::size_t trips_a_trial);

/// Voluntary context switches of the two processes together: 2 if both sleep for each message.
double sleeps_a_trip(const Trial& trial);

}  // namespace latchbus::timing
