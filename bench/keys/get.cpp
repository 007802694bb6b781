// `get` by name, at random among a million keys, against LMDB.
#include <cstddef>
#include <memory>
#include <random>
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

constexpr std::size_t kGetRounds = 15;
// Long, because LMDB gains most from having its upper pages in the caches again.
constexpr std::size_t kGetsATrial = 200'000;

std::unique_ptr<Peer> open_peer([[maybe_unused]] const Scratch& scratch) {
#if BENCH_HAS_LMDB
  return open_lmdb(scratch.path());
#else
  throw Skipped("built without LMDB (liblmdb-dev)");
#endif
}

Figures measure_get() {
  const Scratch scratch;
  const std::unique_ptr<Peer> lmdb = open_peer(scratch);
  latchbus::Bus bus = scratch.open_bus();
  const std::vector<Key> all = keys_from(0, kMillion);
  create(bus, all);
  // So that neither takes a page fault while it is timed.
  lmdb->time_fetch_ns(all);
  get_and_check(bus, all);

  std::mt19937_64 random = make_random();
  Samples get_ns;
  Samples lmdb_ns;
  for (std::size_t round = 0; round < kGetRounds; ++round) {
    const std::vector<Key> keys = random_keys(kGetsATrial, kMillion, random);
    lmdb_ns.push_back(lmdb->time_fetch_ns(keys) / kGetsATrial);
    get_ns.push_back(time_ns([&] { get_and_check(bus, keys); }) / kGetsATrial);
  }
  return {.time_ns = median(get_ns),
          .named = {{"lmdb_ns", median(lmdb_ns)}, {"x_faster", median_ratio(lmdb_ns, get_ns)}}};
}

}  // namespace

void add_get_row(Rows& rows) { rows.add("keys/get", measure_get); }

}  // namespace bench
