#include "targets.hpp"

#include <array>
#include <cstdint>
#include <iomanip>
#include <optional>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>

#include "support/rows.hpp"

namespace bench {
namespace {

enum class Side : std::uint8_t { at_most, at_least };

struct Target {
  const char* description;
  Side side;
  double bound;
  const char* row;
  const char* figure;
};

constexpr auto kTargets = std::to_array<Target>({
    {"Round trip, 32 bytes, times the floor", Side::at_most, 1.5, "round_trip/latchbus/32B",
     "x_floor"},
    {"  the same, with the cores near", Side::at_most, 1.5, "round_trip/latchbus/32B",
     "x_floor_near"},
    {"Round trip, loaned 4 MiB, times the floor", Side::at_most, 3.5, "round_trip/latchbus/loans",
     "4MiB_x_floor"},
    {"  the same, with the cores near", Side::at_most, 3.5, "round_trip/latchbus/loans",
     "4MiB_x_floor_near"},
    {"Round trip, loaned 4 MiB, % away from 4 KiB", Side::at_most, 15, "round_trip/latchbus/loans",
     "percent_apart"},
    {"Python round trip, times faster than pyzmq", Side::at_least, 5, "python/32B", "x_faster"},
    {"Python, loaned 4 MiB, % away from 4 KiB", Side::at_most, 15, "python/loans", "percent_apart"},
    {"WatchSet, 1,000 changed, times memcmp", Side::at_most, 1.5, "keys/watch_set",
     "changed_x_memcmp"},
    {"WatchSet, none changed, % of memcmp", Side::at_most, 1, "keys/watch_set",
     "quiet_percent_of_memcmp"},
    {"changed, 1,000 names, times faster than Redis", Side::at_least, 10, "keys/changed",
     "warm_x_faster"},
    {"  the same, with new names on each call", Side::at_least, 10, "keys/changed",
     "cold_x_faster"},
    {"get by name, times LMDB's rate", Side::at_least, 3, "keys/get", "x_faster"},
    {"Bytes a key, all told", Side::at_most, 256, "keys/bytes", "bytes_a_key"},
    {"Memory growth over ten million erases, %", Side::at_most, 5, "keys/churn", "growth_percent"},
    {"Ten million keys, times one million: creation", Side::at_most, 2, "keys/scale", "create_x"},
    {"Ten million keys, times one million: get", Side::at_most, 2, "keys/scale", "get_x"},
    {"Ten million keys, times one million: bytes", Side::at_most, 2, "keys/scale", "bytes_x"},
    {"Filters, uniform, times the plain loop", Side::at_least, 130, "filters/uniform", "x_plain"},
    {"  times the clusters", Side::at_least, 8, "filters/uniform", "x_clusters"},
    {"  bytes a filter", Side::at_most, 200, "filters/uniform", "bytes_a_filter"},
    {"  seconds to parse and load", Side::at_most, 5, "filters/uniform", "load_s"},
    {"Filters, uniform broad, times the plain loop", Side::at_least, 45, "filters/uniform_broad",
     "x_plain"},
    {"  times the clusters", Side::at_least, 8, "filters/uniform_broad", "x_clusters"},
    {"  bytes a filter", Side::at_most, 200, "filters/uniform_broad", "bytes_a_filter"},
    {"  seconds to parse and load", Side::at_most, 5, "filters/uniform_broad", "load_s"},
    {"Filters, Zipf, times the plain loop", Side::at_least, 130, "filters/zipf", "x_plain"},
    {"  times the clusters", Side::at_least, 8, "filters/zipf", "x_clusters"},
    {"  bytes a filter", Side::at_most, 200, "filters/zipf", "bytes_a_filter"},
    {"  seconds to parse and load", Side::at_most, 5, "filters/zipf", "load_s"},
    {"Filters, Zipf broad, times the plain loop", Side::at_least, 45, "filters/zipf_broad",
     "x_plain"},
    {"  times the clusters", Side::at_least, 8, "filters/zipf_broad", "x_clusters"},
    {"  bytes a filter", Side::at_most, 200, "filters/zipf_broad", "bytes_a_filter"},
    {"  seconds to parse and load", Side::at_most, 5, "filters/zipf_broad", "load_s"},
    {"Filters, Zipf sparse, times the plain loop", Side::at_least, 650, "filters/zipf_sparse",
     "x_plain"},
    {"  times the clusters", Side::at_least, 8, "filters/zipf_sparse", "x_clusters"},
    {"  bytes a filter", Side::at_most, 200, "filters/zipf_sparse", "bytes_a_filter"},
    {"  seconds to parse and load", Side::at_most, 5, "filters/zipf_sparse", "load_s"},
    {"Filters, after drift, times a frozen index", Side::at_least, 1.8, "filters/drift",
     "x_frozen"},
    {"  longest match, in microseconds", Side::at_most, 1000, "filters/drift", "longest_match_us"},
    {"Filters, all replaced, % of a fresh build", Side::at_least, 90, "filters/replaced",
     "percent_of_fresh"},
    {"Filters, 10,000 changes a second, % kept", Side::at_least, 90, "filters/churn",
     "percent_kept"},
    {"  the same, with sparse events", Side::at_least, 90, "filters/churn_sparse", "percent_kept"},
    {"Publishing into a stream, times LMDB's rate", Side::at_least, 5, "streams/publish", "x_lmdb"},
    {"Sync::always, times a bare fdatasync", Side::at_most, 1.2, "streams/sync_always", "x_bare"},
    {"  eight publishers, times one's rate", Side::at_least, 4, "streams/sync_always",
     "eight_x_one"},
    {"Two workers, times Redis's rate", Side::at_least, 20, "streams/workers", "x_redis"},
    {"Reopening 10 GiB, times 100 MiB", Side::at_most, 2, "streams/reopen", "x_100MiB"},
});

std::string text_of(double number) {
  std::ostringstream text;
  text << std::setprecision(number < 100 ? 3 : 4) << number;
  return text.str();
}

void print_line(std::ostream& out, std::string_view description, std::string_view target,
                std::string_view reached, std::string_view verdict) {
  out << std::left << std::setw(48) << description << std::setw(14) << target << std::setw(10)
      << reached << verdict << '\n';
}

void print_target(std::ostream& out, const Target& target, std::optional<double> reached) {
  const bool at_most = target.side == Side::at_most;
  const std::string bound = (at_most ? "at most " : "at least ") + text_of(target.bound);
  if (!reached) {
    print_line(out, target.description, bound, "-", "not measured");
    return;
  }
  const bool met = at_most ? *reached <= target.bound : *reached >= target.bound;
  print_line(out, target.description, bound, text_of(*reached), met ? "met" : "MISSED");
}

}  // namespace

void print_targets(const Rows& rows, std::ostream& out) {
  std::ostringstream lines;
  for (const Target& target : kTargets) {
    if (rows.was_selected(target.row)) {
      print_target(lines, target, rows.figure(target.row, target.figure));
    }
  }
  if (lines.view().empty()) return;
  out << '\n';
  print_line(out, "Measure", "Target", "Reached", "Verdict");
  out << lines.view();
}

}  // namespace bench
