// A publisher and a consumer, pinned apart, take turns, and neither is charged for waiting. Each
// way has a bus of its own, so that its publisher pays for that way alone.
#include "ways/ways.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bench_timing/floor.hpp"
#include "bench_timing/link.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/shared.hpp"
#include "bench_timing/statistics.hpp"
#include "keys/population.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"
#include "ways/consumer.hpp"

namespace bench {
namespace {

constexpr std::size_t kRounds = 21;

/// One process's nanoseconds an update, by way and round.
using Costs = std::array<std::array<double, kRounds>, kWays.size()>;

/// Runs both processes through the same turns with the same updates, which is how the consumer
/// knows what to expect. `take_turn` returns its time, which includes one reading of the clock.
Costs time_turns(Mix mix, const auto& take_turn) {
  const double clock_cost_ns = clock_reading_ns();

  const std::size_t turns = std::clamp<std::size_t>(20'000 / mix.updates / mix.reads, 1, 1000);
  std::mt19937_64 random = make_random();
  std::uint64_t version = 0;
  std::vector<Reading> updates(mix.updates);
  Costs costs{};
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (std::size_t way = 0; way < kWays.size(); ++way) {
      double total_ns = 0;
      for (std::size_t turn = 0; turn < turns; ++turn) {
        for (Reading& update : updates) {
          update = {.index = random() % kWaysKeys, .version = ++version};
        }
        total_ns += take_turn(way, updates) - clock_cost_ns;
      }
      costs.at(way).at(round) = total_ns / static_cast<double>(turns * mix.updates);
    }
  }
  return costs;
}

Costs publish(const Scratch& scratch, Mix mix, Baton baton) {
  std::vector<std::vector<latchbus::Publisher<Reading>>> publishers;
  for (const Way way : kWays) {
    latchbus::Bus bus = scratch.open_bus(name_of(way));
    auto& by_key = publishers.emplace_back();
    for (const Key& key : keys_from(0, kWaysKeys)) {
      by_key.push_back(bus.publisher<Reading>(key.name()));
      by_key.back().publish({.index = key.index()});
    }
  }
  baton.pass();
  baton.await();

  return time_turns(mix, [&](std::size_t way, const std::vector<Reading>& updates) {
    const double elapsed_ns = time_ns([&] {
      for (const Reading& update : updates) publishers[way][update.index].publish(update);
    });
    baton.pass();
    baton.await();
    return elapsed_ns;
  });
}

Costs consume(const Scratch& scratch, Mix mix, Baton baton) {
  baton.await();
  std::vector<Consumer> consumers;
  consumers.reserve(kWays.size());
  for (const Way way : kWays) consumers.emplace_back(scratch.open_bus(name_of(way)), way, mix);
  baton.pass();

  return time_turns(mix, [&](std::size_t way, const std::vector<Reading>& updates) {
    Consumer& consumer = consumers[way];
    baton.await();
    const double elapsed_ns = time_ns([&] {
      for (std::size_t read = 0; read < mix.reads; ++read) consumer.read();
    });
    for (const Reading& update : updates) {
      require(consumer.version(update.index) >= update.version, "a consumer's copy is stale");
    }
    require(kWays.at(way) != Way::every || consumer.missed() == 0, "an update was missed");
    baton.pass();
    return elapsed_ns;
  });
}

Figures measure(Mix mix) {
  const Scratch scratch;
  const auto lines = make_shared_with_children<FloorLines>();
  const auto publishing = make_shared_with_children<Costs>();
  const auto consuming = make_shared_with_children<Costs>();
  run_pinned_pair([&] { *publishing = publish(scratch, mix, Baton(Role::ping, *lines)); },
                  [&] { *consuming = consume(scratch, mix, Baton(Role::echo, *lines)); });

  Figures figures{.time_ns = std::numeric_limits<double>::infinity(), .named = {}};
  for (std::size_t way = 0; way < kWays.size(); ++way) {
    const Samples publisher_ns(publishing->at(way).begin(), publishing->at(way).end());
    Samples both_ns = publisher_ns;
    for (std::size_t round = 0; round < kRounds; ++round) {
      both_ns[round] += consuming->at(way).at(round);
    }
    const std::string name = name_of(kWays.at(way));
    figures.named[name] = median(both_ns);
    figures.named[name + "_publisher"] = median(publisher_ns);
    figures.time_ns = std::min(figures.time_ns, figures.named[name]);
  }
  return figures;
}

}  // namespace

void add_ways_rows(Rows& rows) {
  for (const Mix mix : kMixes) rows.add(row_of(mix), [mix] { return measure(mix); });
}

std::optional<Plot> ways_plot(const Rows& rows) {
  Plot plot{.name = "ways",
            .numbers = {{"keys", kWaysKeys}},
            // In the order of `kWays`.
            .series = {{"Delivery::every"}, {"Delivery::latest"}, {"WatchSet"}, {"changes_since"}}};
  for (std::size_t way = 0; way < kWays.size(); ++way) {
    for (const Mix mix : kMixes) {
      const std::optional<double> cost_ns = rows.figure(row_of(mix), name_of(kWays.at(way)));
      if (!cost_ns) return std::nullopt;
      const double ratio = static_cast<double>(mix.updates) / static_cast<double>(mix.reads);
      plot.series.at(way).points.emplace_back(ratio, *cost_ns);
    }
  }
  return plot;
}

}  // namespace bench
