// Matching on each workload, beside the baselines; and what ten times the filters cost.
#include <malloc.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "bench_timing/process.hpp"
#include "filters/indexed.hpp"
#include "filters/rows.hpp"
#include "support/proc.hpp"

namespace bench {
namespace {

using namespace filters;
using namespace std::chrono_literals;

constexpr std::size_t kRounds = 7;
constexpr std::size_t kEventsToCheck = 10;
constexpr std::size_t kEventsToLearnFrom = 8192;

double private_bytes() {
  malloc_trim(0);
  const std::optional<double> kib = proc_figure("self/smaps_rollup", "Private_Dirty:");
  require(kib.has_value(), "/proc/self/smaps_rollup has no Private_Dirty");
  return *kib * 1024;
}

/// Loads and trains the index, and returns the bytes that it took for each filter.
double prepare(Indexed& indexed, std::span<const Ranges> all, std::span<const Values> events) {
  // Earlier rows leave free pages in other threads' arenas, where malloc_trim does not reach. While
  // a fork shares them, they count only once the index has written to them.
  const Child sharer([] { ::pause(); });
  const double bytes_before = private_bytes();
  indexed.load(all);
  indexed.train(events);
  return (private_bytes() - bytes_before) / static_cast<double>(all.size());
}

Figures measure(const Workload& workload) {
  Generator generator(workload);
  const std::vector<Ranges> all = generator.filters(kFilters);
  const std::vector<Values> events = generator.events(kEvents);
  Figures figures;

  Indexed indexed;
  figures.named["bytes_a_filter"] = prepare(indexed, all, events);
  // A load of its own, since the first pays for copying the pages that its fork shares.
  figures.named["load_s"] = Indexed().load(all);
  std::map<std::string, std::unique_ptr<Matcher>> others;
  for (const char* const simd : {"avx2", "portable"}) {
    auto narrower =
        std::make_unique<Indexed>(latchbus::FilterIndexOptions{.adaptive = false}, simd);
    if (narrower->index().stats().simd != simd) continue;
    narrower->load(all);
    narrower->train(events);
    others[simd] = std::move(narrower);
  }
  others["plain"] = make_plain_loop(all);
  others["clusters"] = make_clusters(all, std::span(events).first(kEventsToLearnFrom));
  others["rtree"] = make_rtree(all);

  std::map<std::string, Feed> feeds = {{"index", Feed(indexed, events)}};
  for (const auto& [name, other] : others) {
    require_same_matches(indexed, *other, std::span(events).last(kEventsToCheck));
    feeds.emplace(name, Feed(*other, events));
  }
  std::map<std::string, Samples> rates;
  Tally whole;
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (auto& [name, feed] : feeds) {
      const Tally tally = feed.run_for(100ms);
      rates[name].push_back(tally.rate());
      if (name == "index") whole += tally;
    }
  }

  for (const auto& [name, samples] : rates) figures.named[name + "_a_second"] = median(samples);
  for (const std::string baseline : {"plain", "clusters", "rtree"}) {
    figures.named[std::string("x_") += baseline] = median_ratio(rates["index"], rates[baseline]);
  }
  figures.named["matches"] = whole.matches / whole.events;
  figures.time_ns = 1e9 / median(rates["index"]);
  return figures;
}

Figures measure_scale() {
  Generator generator(kUniform);
  const std::vector<Ranges> all = generator.filters(10 * kFilters);
  const std::vector<Values> events = generator.events(kEvents);
  Figures figures;
  Indexed large;
  figures.named["load_s"] = large.load(all);
  large.train(events);
  require_same_matches(large, *make_plain_loop(all), std::span(events).last(kEventsToCheck));
  Indexed small;
  small.load(std::span(all).first(kFilters));
  small.train(events);

  const auto [large_rates, small_rates] = rates_in_turn(large, small, events);
  figures.named["index_a_second"] = median(large_rates);
  figures.named["x_time"] = median_ratio(small_rates, large_rates);
  figures.time_ns = 1e9 / median(large_rates);
  return figures;
}

}  // namespace

void add_filter_workload_rows(Rows& rows) {
  for (const Workload& workload : kWorkloads) {
    rows.add(std::string("filters/") + workload.name, [&] { return measure(workload); });
  }
  rows.add("filters/five_million", measure_scale);
}

}  // namespace bench
