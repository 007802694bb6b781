#include "mqtt/keys/stamp.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "common/text.hpp"

namespace latchbus::mqtt {

std::string Stamp::text() const { return std::to_string(time_ns) + '-' + tools::hash_text(hash); }

std::optional<Stamp> Stamp::parse(std::string_view text) {
  Stamp stamp;
  const char* const end = text.end();
  const auto time = std::from_chars(text.begin(), end, stamp.time_ns);
  if (time.ec != std::errc{} || end - time.ptr != 17 || *time.ptr != '-') return std::nullopt;
  // The upper half of the range is left for raising.
  if (stamp.time_ns == 0 || stamp.time_ns > INT64_MAX) return std::nullopt;
  if (std::from_chars(time.ptr + 1, end, stamp.hash, 16).ptr != end) return std::nullopt;
  return stamp;
}

std::uint64_t write_time(Clock::time_point time) {
  const Duration since_1970 = std::max(to_wall_time(time).time_since_epoch(), Duration(1));
  const auto time_ns = static_cast<std::uint64_t>(since_1970.count());
  // A machine with no battery for its clock boots in 1970.
  return time_ns < kFirstWriteTime ? kFirstWriteTime + time_ns : time_ns;
}

std::uint64_t default_time(Clock::time_point time) {
  return kFirstWriteTime - std::min(write_time(time) / 1000, kFirstWriteTime - 1);
}

Stamp stamp_after(const Stamp& previous, std::uint64_t time_ns, Hash hash) {
  // An index has only times, so two machines that replace one write should not pick the same.
  constexpr std::uint64_t kSpreadNs = 1024;
  const auto now_ns = static_cast<std::uint64_t>(WallClock::now().time_since_epoch().count());
  const std::uint64_t step = 1 + now_ns % kSpreadNs;
  return {std::max(time_ns, previous.time_ns + step), hash};
}

}  // namespace latchbus::mqtt
