// A `WatchSet` of a million keys, against comparing a million hashes by `memcmp`.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/statistics.hpp"
#include "keys/population.hpp"
#include "keys/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kScanRounds = 300;
constexpr std::size_t kChangesARound = 1000;

class EqualArrays {
 public:
  EqualArrays() : left_(kMillion) {
    std::iota(left_.begin(), left_.end(), 1);
    right_ = left_;
  }

  /// The second of two passes, which has all the help that the caches can give.
  double time_memcmp_ns() {
    compare();
    return time_ns([this] { compare(); });
  }

 private:
  void compare() {
    benchmark::DoNotOptimize(left_.data());
    benchmark::DoNotOptimize(right_.data());
    benchmark::ClobberMemory();
    require(std::memcmp(left_.data(), right_.data(), std::span(left_).size_bytes()) == 0,
            "the arrays differ");
  }

  std::vector<std::uint64_t> left_;
  std::vector<std::uint64_t> right_;
};

latchbus::WatchSet watch(const latchbus::Bus& bus, const std::vector<Key>& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.emplace_back(key.name());
  return bus.watch(names);
}

std::set<std::size_t> change_at_random(latchbus::Bus& bus, const std::vector<Key>& keys,
                                       std::uint64_t version, std::mt19937_64& random) {
  std::set<std::size_t> positions;
  while (positions.size() < kChangesARound) positions.insert(random() % keys.size());
  for (const std::size_t position : positions) {
    const Key& key = keys[position];
    bus.put(key.name(), bytes_of({.index = key.index(), .version = version}));
  }
  return positions;
}

double time_scan_ns(latchbus::WatchSet& set, const std::set<std::size_t>& expected) {
  std::span<const std::size_t> found;
  const double elapsed_ns = time_ns([&] { found = set.scan(); });
  require(std::ranges::equal(found, expected), "a scan gave the wrong keys");
  return elapsed_ns;
}

Figures measure_watch_set() {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  create(bus, keys_from(0, kMillion));
  const std::vector<Key> keys = keys_in_name_order(kMillion);
  latchbus::WatchSet set = watch(bus, keys);
  require(set.scan().size() == kMillion, "the first scan did not give every key");

  EqualArrays arrays;
  std::mt19937_64 random = make_random();
  Samples memcmp_ns;
  Samples changed_ns;
  Samples quiet_ns;
  Samples quiet_cold_ns;
  for (std::size_t round = 1; round <= kScanRounds; ++round) {
    const std::set<std::size_t> changed = change_at_random(bus, keys, round, random);
    // Coming between them, this drives what was written out of the core's own caches, where a real
    // scan would not find another process's writes.
    memcmp_ns.push_back(arrays.time_memcmp_ns());
    changed_ns.push_back(time_scan_ns(set, changed));
    quiet_ns.push_back(time_scan_ns(set, {}));
    arrays.time_memcmp_ns();
    quiet_cold_ns.push_back(time_scan_ns(set, {}));
  }
  return {.time_ns = median(changed_ns),
          .named = {{"memcmp_ns", median(memcmp_ns)},
                    {"changed_x_memcmp", median_ratio(changed_ns, memcmp_ns)},
                    {"quiet_ns", median(quiet_ns)},
                    {"quiet_cold_ns", median(quiet_cold_ns)},
                    {"quiet_percent_of_memcmp", 100 * median_ratio(quiet_ns, memcmp_ns)}}};
}

}  // namespace

void add_watch_set_row(Rows& rows) { rows.add("keys/watch_set", measure_watch_set); }

}  // namespace bench
