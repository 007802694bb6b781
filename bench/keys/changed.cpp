// `changed` on 1,000 names out of a million, against Redis's MGET of the same names.
#include <cstddef>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/statistics.hpp"
#include "keys/peer.hpp"
#include "keys/population.hpp"
#include "keys/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr std::size_t kChangedRounds = 500;
constexpr std::size_t kNamesACall = 1000;
constexpr std::size_t kStaleOneIn = 10;

std::unique_ptr<Peer> start_peer([[maybe_unused]] const Scratch& scratch) {
#if BENCH_HAS_REDIS
  return start_redis(scratch.path());
#else
  throw Skipped("built without Redis's client (libhiredis-dev)");
#endif
}

double time_changed_ns(const latchbus::Bus& bus, const std::vector<Key>& keys) {
  std::vector<latchbus::KeyHash> seen;
  std::vector<latchbus::KeyHash> expected;
  for (const Key& key : keys) {
    const latchbus::Hash present = latchbus::hash_of(bytes_of({.index = key.index()}));
    const bool stale = seen.size() % kStaleOneIn == 0;
    seen.push_back({.key = std::string(key.name()), .hash = stale ? ~present : present});
    if (stale) expected.push_back({.key = std::string(key.name()), .hash = present});
  }
  std::vector<latchbus::KeyHash> found;
  const double elapsed_ns = time_ns([&] { found = bus.changed(seen); });
  require(found == expected, "changed gave the wrong keys");
  return elapsed_ns;
}

Figures measure_changed() {
  const Scratch scratch;
  const std::unique_ptr<Peer> redis = start_peer(scratch);
  latchbus::Bus bus = scratch.open_bus();
  create(bus, keys_from(0, kMillion));

  // New names are in no cache, and names that were just asked for are. A client may be either kind.
  std::mt19937_64 random = make_random();
  Samples cold_ns;
  Samples warm_ns;
  Samples redis_cold_ns;
  Samples redis_warm_ns;
  for (std::size_t round = 0; round < kChangedRounds; ++round) {
    const std::vector<Key> keys = random_keys(kNamesACall, kMillion, random);
    redis_cold_ns.push_back(redis->time_fetch_ns(keys));
    redis_warm_ns.push_back(redis->time_fetch_ns(keys));
    cold_ns.push_back(time_changed_ns(bus, keys));
    warm_ns.push_back(time_changed_ns(bus, keys));
  }
  const double cold_times_faster = median_ratio(redis_cold_ns, cold_ns);
  const double warm_times_faster = median_ratio(redis_warm_ns, warm_ns);
  return {.time_ns = median(cold_ns),
          .named = {{"cold_ns", median(cold_ns)},
                    {"cold_redis_ns", median(redis_cold_ns)},
                    {"cold_x_faster", cold_times_faster},
                    {"warm_ns", median(warm_ns)},
                    {"warm_redis_ns", median(redis_warm_ns)},
                    {"warm_x_faster", warm_times_faster}}};
}

}  // namespace

void add_changed_row(Rows& rows) { rows.add("keys/changed", measure_changed); }

}  // namespace bench
