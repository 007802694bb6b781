// This program has its own `malloc` and `clock_gettime`, which stand in front of the C library's.
#pragma once

#include <chrono>
#include <cstddef>

namespace latchbus::test {

/// How often the calling thread has allocated or freed. Always 0 under a sanitizer, which has its
/// own allocator.
std::size_t heap_calls();

/// From now on the wall clock, as this process alone sees it, jumps at each reading.
void step_wall_clock_at_each_reading(std::chrono::seconds step);

}  // namespace latchbus::test
