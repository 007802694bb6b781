// The rows that measure publishing, of 32 bytes, in one kind of company or another.
#pragma once

#include <array>
#include <cstddef>

#include "bench_timing/payload.hpp"
#include "support/rows.hpp"

namespace bench {

using Tick = Payload<32>;

inline constexpr std::array<std::size_t, 3> kCrowdSizes = {1, 8, 64};

/// Beside other keys, other subscribers and other publishers, none of which should matter.
void add_neighbour_rows(Rows& rows);
void add_random_publish_row(Rows& rows);
/// One publisher to many subscribers, and many to one.
void add_fan_rows(Rows& rows);
/// To subscribers that have to be woken.
void add_sleeper_rows(Rows& rows);

}  // namespace bench
