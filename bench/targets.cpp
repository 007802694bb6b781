#include "targets.hpp"

#include <algorithm>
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

/// A target for near cores is judged on their rounds alone. The other placements are shown too.
/// One for near and far cores is judged on the worse of those that the run saw.
enum class Cores : std::uint8_t { anywhere, near, near_and_far };

struct Target {
  const char* description;
  Side side;
  double bound;
  const char* row;
  const char* figure;
  Cores cores = Cores::anywhere;
};

constexpr auto kTargets = std::to_array<Target>({
    {"Round trip, 32 bytes, times the floor", Side::at_most, 1.2, "round_trip/latchbus/32B",
     "x_floor", Cores::near},
    {"  its p99.9, times the floor's", Side::at_most, 2, "round_trip/latchbus/32B", "p99.9_x_floor",
     Cores::near},
    {"Loans to 64 MiB, the worst, times the floor", Side::at_most, 2.5, "round_trip/latchbus/loans",
     "worst_x_floor", Cores::near},
    {"  64 MiB, % away from 4 KiB", Side::at_most, 15, "round_trip/latchbus/loans",
     "percent_apart"},
    {"Arrays, the worst size, times a plain loan", Side::at_most, 1.1, "round_trip/latchbus/arrays",
     "worst_array_x_loan"},
    {"  tensors", Side::at_most, 1.1, "round_trip/latchbus/arrays", "worst_tensor_x_loan"},
    {"A polled call, times a publish round trip", Side::at_most, 1.3, "call/32B", "x_publish"},
    {"Sleeping in next, times a bare futex", Side::at_most, 1.1, "sleeping/round_trip",
     "next_x_futex", Cores::near},
    {"  context switches a trip, of 2", Side::at_least, 1.8, "sleeping/round_trip", "next_sleeps"},
    {"Sleeping on fd(), times a bare futex", Side::at_most, 1.1, "sleeping/round_trip",
     "fd_x_futex", Cores::near},
    {"  context switches a trip, of 2", Side::at_least, 1.8, "sleeping/round_trip", "fd_sleeps"},
    {"Executor, 1,000 idle sources, times next", Side::at_most, 1.2, "sleeping/executor",
     "executor_x_next"},
    {"  context switches a trip, of 2", Side::at_least, 1.8, "sleeping/executor",
     "executor_sleeps"},
    {"  with 500 descriptors, times fd()", Side::at_most, 1.2, "sleeping/executor", "mixed_x_fd"},
    {"A 5 ms deadline in next, p99 us late", Side::at_most, 1000, "sleeping/deadline",
     "next_p99_us"},
    {"  on fd()", Side::at_most, 1000, "sleeping/deadline", "fd_p99_us"},
    {"Idle in next, % of a core", Side::at_most, 0.1, "sleeping/idle", "next_percent_of_core"},
    {"Idle on fd(), % of a core", Side::at_most, 0.1, "sleeping/idle", "fd_percent_of_core"},
    {"Rate, 32 bytes, by poll, times the bare ring", Side::at_least, 1, "push/rate/32B",
     "poll_x_ring", Cores::near_and_far},
    {"  by try_next", Side::at_least, 0.6, "push/rate/32B", "try_next_x_ring", Cores::near_and_far},
    {"  with a key that is not exclusive", Side::at_least, 0.55, "push/rate/32B", "shared_x_ring",
     Cores::near_and_far},
    {"  in batches of 64", Side::at_least, 1.5, "push/rate/32B", "batch_x_ring",
     Cores::near_and_far},
    {"Rate, 64 bytes, times the bare ring", Side::at_least, 0.85, "push/rate/64B", "poll_x_ring",
     Cores::near_and_far},
    {"Rate, 256 bytes, times the bare ring", Side::at_least, 0.85, "push/rate/256B", "poll_x_ring",
     Cores::near_and_far},
    {"Rate, 1 KiB, times the bare ring", Side::at_least, 0.85, "push/rate/1KiB", "poll_x_ring",
     Cores::near_and_far},
    {"Round trip, 32 bytes, times the ring's speed", Side::at_least, 1, "push/round_trip/32B",
     "poll_x_ring", Cores::near_and_far},
    {"Round trip, 64 bytes, times the ring's speed", Side::at_least, 0.95, "push/round_trip/64B",
     "poll_x_ring", Cores::near_and_far},
    {"Round trip, 256 bytes, times the ring's speed", Side::at_least, 0.95, "push/round_trip/256B",
     "poll_x_ring", Cores::near_and_far},
    {"Round trip, 1 KiB, times the ring's speed", Side::at_least, 0.95, "push/round_trip/1KiB",
     "poll_x_ring", Cores::near_and_far},
    {"Publishing to 64 subscribers, times to 1", Side::at_most, 2, "publish/fan_out",
     "64_publish_x_one", Cores::near_and_far},
    {"Receiving from 1,000 writers, times from 2", Side::at_most, 2, "publish/quiet_writers",
     "x_two", Cores::near_and_far},
    {"Reader::read, unchanged, times a seqlock", Side::at_most, 1.5, "reader/unchanged",
     "x_seqlock", Cores::near},
    {"Reader::read, fresh, times a seqlock", Side::at_most, 1.5, "reader/fresh", "x_seqlock",
     Cores::near},
    {"Publishing on a crowded bus, times an empty one", Side::at_most, 1.1, "publish/crowded",
     "x_empty", Cores::near},
    {"  to a subscriber", Side::at_most, 1.1, "publish/crowded", "delivered_x_empty", Cores::near},
    {"Beside a stopped subscriber, times a live one", Side::at_most, 1, "publish/stopped", "x_live",
     Cores::near},
    {"  with a live one too", Side::at_most, 1.05, "publish/stopped", "both_x_live",
     Cores::near_and_far},
    {"  times no subscriber", Side::at_most, 1.1, "publish/stopped", "x_none", Cores::near_and_far},
    {"Two publishers, times one's rate", Side::at_least, 1.8, "publish/two", "x_one", Cores::near},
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
    {"A group of three keys, times three publishes", Side::at_most, 1.5,
     "transactions/group_publish", "alone_x_singles"},
    {"  with a subscriber", Side::at_most, 1.5, "transactions/group_publish",
     "delivered_x_singles"},
    {"  read, times three reads", Side::at_most, 2, "transactions/group_read", "fresh_x_singles"},
    {"  read again, unchanged", Side::at_most, 2, "transactions/group_read", "unchanged_x_singles"},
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
    {"Filters, longest own time in a rebuild, us", Side::at_most, 1000, "filters/rebuilding",
     "longest_own_us"},
    {"Filters, all replaced, % of a fresh build", Side::at_least, 90, "filters/replaced",
     "percent_of_fresh"},
    {"Filters, 10,000 changes a second, % kept", Side::at_least, 90, "filters/churn",
     "percent_kept"},
    {"  the same, with sparse events", Side::at_least, 90, "filters/churn_sparse", "percent_kept"},
    {"Recording 1080p and 100,000 a second, missed", Side::at_most, 0, "recording/keeping_up",
     "missed"},
    {"Recording large values, % of a plain write", Side::at_least, 70, "recording/large_values",
     "percent_of_write"},
    {"  before either is synced", Side::at_least, 70, "recording/large_values",
     "cached_percent_of_write"},
    {"Ten times the file, times the memory: record", Side::at_most, 1.25, "recording/length",
     "record_x"},
    {"Ten times the file, times the memory: play", Side::at_most, 1.25, "recording/length",
     "play_x"},
    {"Playing from the middle, % of the file read", Side::at_most, 2, "recording/length",
     "middle_percent_read"},
    {"Longest wait to set up, a million keys, ms", Side::at_most, 5, "growth/waits",
     "worst_ms_10x"},
    {"A new key, 10,000 patterns, times 1,000", Side::at_most, 2, "growth/patterns", "growth"},
    {"A new key, 5,000 rules, times 500", Side::at_most, 2, "growth/rules", "growth"},
    {"200 idle processes, % of a core", Side::at_most, 1, "growth/idle", "percent_of_core_1x"},
    {"  2,000", Side::at_most, 1, "growth/idle", "percent_of_core_10x"},
    {"  noticing a death among 2,000, ms", Side::at_most, 100, "growth/idle", "one_death_ms_10x"},
    {"A delayed nack, 50,000 delayed, times 5,000", Side::at_most, 2, "streams/delayed_nack",
     "x_5000"},
    {"Publishing into a stream, times LMDB's rate", Side::at_least, 4, "streams/publish", "x_lmdb"},
    {"try_publish refused beside a camera, of 3,000", Side::at_most, 0, "streams/beside_camera",
     "refused"},
    {"Sync::always, times a bare fdatasync", Side::at_most, 1.2, "streams/sync_always", "x_bare"},
    {"  eight publishers, times one's rate", Side::at_least, 4, "streams/sync_always",
     "eight_x_one"},
    {"Two workers, times Redis's rate", Side::at_least, 20, "streams/workers", "x_redis"},
    {"Reopening 10 GiB, times 100 MiB", Side::at_most, 2, "streams/reopen", "x_100MiB"},
    {"A stream from bus to bus, times bare clients", Side::at_least, 0.7, "mqtt/stream", "x_bare"},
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

std::optional<double> figure_in(Placement placement, const Target& target, const Rows& rows) {
  return rows.figure(target.row, std::string(target.figure) + "_" + name_of(placement));
}

std::optional<double> judged_figure(const Target& target, const Rows& rows) {
  const std::optional<double> overall = rows.figure(target.row, target.figure);
  if (target.cores == Cores::anywhere) return overall;
  const std::optional<double> near = figure_in(Placement::near, target, rows);
  if (target.cores == Cores::near) return near;
  const std::optional<double> far = figure_in(Placement::far, target, rows);
  if (near && far) return target.side == Side::at_most ? std::max(near, far) : std::min(near, far);
  if (near || far) return near ? near : far;
  return overall;
}

std::string other_placements(const Target& target, const Rows& rows) {
  if (target.cores == Cores::anywhere) return "";
  std::string text;
  for (const Placement placement : {Placement::near, Placement::far, Placement::one_core}) {
    if (placement == Placement::near && target.cores == Cores::near) continue;
    if (const std::optional<double> figure = figure_in(placement, target, rows)) {
      text += (text.empty() ? " (" : ", ") + (name_of(placement) + (": " + text_of(*figure)));
    }
  }
  return text.empty() ? text : text + ")";
}

void print_target(std::ostream& out, const Target& target, const Rows& rows) {
  const bool at_most = target.side == Side::at_most;
  const std::string bound = (at_most ? "at most " : "at least ") + text_of(target.bound);
  const std::optional<double> reached = judged_figure(target, rows);
  const std::string others = other_placements(target, rows);
  if (!reached) {
    const char* reason = others.empty() ? "not measured" : "the cores were not near";
    print_line(out, target.description, bound, "-", reason + others);
    return;
  }
  const bool met = at_most ? *reached <= target.bound : *reached >= target.bound;
  print_line(out, target.description, bound, text_of(*reached), (met ? "met" : "MISSED") + others);
}

}  // namespace

void print_targets(const Rows& rows, std::ostream& out) {
  std::ostringstream lines;
  for (const Target& target : kTargets) {
    if (rows.was_selected(target.row)) print_target(lines, target, rows);
  }
  if (lines.view().empty()) return;
  out << '\n';
  print_line(out, "Measure", "Target", "Reached", "Verdict");
  out << lines.view();
}

}  // namespace bench
