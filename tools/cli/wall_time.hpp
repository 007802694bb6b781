// Times of day as text, by RFC 3339.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace latchbus::tools::cli {

/// In UTC, to the nanosecond: `2026-03-01T09:30:00.250000000Z`.
std::string wall_time_text(std::chrono::system_clock::time_point time);

/// The time of day, its seconds, their fraction and the zone may be left out, and a space may stand
/// for the `T`. With no zone it is local time. Empty for anything else.
std::optional<std::chrono::system_clock::time_point> parse_wall_time(std::string_view text);

}  // namespace latchbus::tools::cli
