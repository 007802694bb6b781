#include "wall_time.hpp"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <ctime>

namespace latchbus::tools::cli {

using std::chrono::system_clock;

std::string wall_time_text(system_clock::time_point time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

std::optional<system_clock::time_point> parse_wall_time(std::string_view text) {
  const std::string spelled = absl::StrReplaceAll(std::string(text), {{" ", "T"}, {",", "."}});
  for (const std::string format : {"%Y-%m-%d", "%Y-%m-%d%ET%H:%M", "%Y-%m-%d%ET%H:%M:%E*S"}) {
    absl::Time time;
    const bool is_local = absl::ParseTime(format, spelled, &time, nullptr);
    if (!is_local && !absl::ParseTime(format + "%Ez", spelled, &time, nullptr)) continue;
    // Nanoseconds since 1970 run out in 2262. A day is left at each end for the zone.
    const absl::Time last = absl::FromChrono(system_clock::time_point::max());
    if (time < absl::UnixEpoch() - absl::Hours(24) || time > last - absl::Hours(24)) break;
    if (is_local) {
      // The C library knows every form of $TZ, and Abseil only the names of zones.
      std::tm fields = absl::ToTM(time, absl::UTCTimeZone());
      fields.tm_isdst = -1;
      time += absl::Seconds(std::mktime(&fields) - absl::ToTimeT(time));
    }
    return absl::ToChronoTime(time);
  }
  return std::nullopt;
}

}  // namespace latchbus::tools::cli
