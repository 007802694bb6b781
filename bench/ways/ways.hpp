// What each way of hearing of a change costs, at several ratios of updates to reads.
//
// A read is the consumer bringing its copy of all the keys up to date. The cost is the publisher's
// time and the consumer's together, for one update.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "support/rows.hpp"

namespace bench {

inline constexpr std::size_t kWaysKeys = 10'000;

enum class Way : std::uint8_t { every, latest, watch_set, changes_since };
inline constexpr std::array kWays = {Way::every, Way::latest, Way::watch_set, Way::changes_since};

/// Also the name of its figure, in nanoseconds an update.
inline const char* name_of(Way way) {
  constexpr std::array kNames = {"every", "latest", "watch_set", "changes_since"};
  return kNames.at(static_cast<std::size_t>(way));
}

/// One turn: so many updates of keys chosen at random, and then so many reads.
struct Mix {
  std::size_t updates;
  std::size_t reads;
};

inline constexpr auto kMixes = std::to_array<Mix>(
    {{1, 100}, {1, 10}, {1, 1}, {10, 1}, {100, 1}, {1000, 1}, {10'000, 1}, {100'000, 1}});

inline std::string row_of(Mix mix) {
  return "ways/" + std::to_string(mix.updates) + "_to_" + std::to_string(mix.reads);
}

void add_ways_rows(Rows& rows);

/// Empty unless all of those rows were measured.
std::optional<Plot> ways_plot(const Rows& rows);

}  // namespace bench
