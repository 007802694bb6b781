// What keys cost as they grow in number, and as they come and go. Memory is the size of the bus's
// files, so it includes every index and whatever is free.
#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <random>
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

constexpr std::size_t kTenMillion = 10 * kMillion;

void skip_without_room(const Scratch& scratch, std::size_t gigabytes) {
  if (std::filesystem::space(scratch.path()).available < (gigabytes << 30U)) {
    throw Skipped("it needs " + std::to_string(gigabytes) + " GiB free in " +
                  scratch.path().parent_path().string());
  }
}

double bytes_a_key(const latchbus::Bus& bus, std::size_t keys) {
  const latchbus::Stats stats = bus.stats();
  require(stats.keys == keys, "the bus holds the wrong number of keys");
  return static_cast<double>(stats.file_bytes) / static_cast<double>(keys);
}

/// These two return the time for one key.
double time_create_ns(latchbus::Bus& bus, const std::vector<Key>& keys) {
  return time_ns([&] { create(bus, keys); }) / static_cast<double>(keys.size());
}

double time_get_ns(const latchbus::Bus& bus, const std::vector<Key>& keys) {
  return time_ns([&] { get_and_check(bus, keys); }) / static_cast<double>(keys.size());
}

Figures measure_bytes() {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  const std::vector<Key> keys = keys_from(0, kMillion);
  const double create_ns = time_create_ns(bus, keys);
  get_and_check(bus, keys);
  return {.time_ns = create_ns, .named = {{"bytes_a_key", bytes_a_key(bus, kMillion)}}};
}

/// A million keys stay alive while, ten million times, the oldest makes way for a new name.
Figures measure_churn() {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  std::vector<Key> living = keys_from(0, kMillion);
  create(bus, living);
  const double filled_bytes = bytes_a_key(bus, kMillion);

  Samples replace_ns;
  Samples bytes;
  for (std::size_t first = kMillion; first <= kTenMillion; first += kMillion) {
    const std::vector<Key> next = keys_from(first, kMillion);
    const double turn_ns = time_ns([&] {
      for (std::size_t position = 0; position < kMillion; ++position) {
        require(bus.erase(living[position].name()), "a key was gone before it was erased");
        bus.put(next[position].name(), bytes_of({.index = next[position].index()}));
      }
    });
    living = next;
    replace_ns.push_back(turn_ns / kMillion);
    bytes.push_back(bytes_a_key(bus, kMillion));
  }
  get_and_check(bus, living);

  // Growth counts from the first million erases, which may set up a bounded stock of tombstones.
  const double most_bytes = std::ranges::max(bytes);
  return {.time_ns = mean(replace_ns),
          .named = {{"bytes_a_key_filled", filled_bytes},
                    {"bytes_a_key_after_1M", bytes.front()},
                    {"bytes_a_key_most", most_bytes},
                    {"growth_percent", 100 * ((most_bytes / bytes.front()) - 1)}}};
}

Figures measure_scale() {
  constexpr std::size_t kCreationTrials = 10;
  constexpr std::size_t kScaleRounds = 11;
  constexpr std::size_t kScaleGetsATrial = 500'000;

  const Scratch scratch;
  skip_without_room(scratch, 4);
  latchbus::Bus small = scratch.open_bus("small");
  latchbus::Bus large = scratch.open_bus("large");

  Samples small_create_ns;
  Samples large_create_ns;
  for (std::size_t trial = 0; trial < kCreationTrials; ++trial) {
    constexpr std::size_t kSmallTrial = kMillion / kCreationTrials;
    constexpr std::size_t kLargeTrial = kTenMillion / kCreationTrials;
    small_create_ns.push_back(time_create_ns(small, keys_from(trial * kSmallTrial, kSmallTrial)));
    large_create_ns.push_back(time_create_ns(large, keys_from(trial * kLargeTrial, kLargeTrial)));
  }

  std::mt19937_64 random = make_random();
  Samples small_get_ns;
  Samples large_get_ns;
  for (std::size_t round = 0; round < kScaleRounds; ++round) {
    small_get_ns.push_back(time_get_ns(small, random_keys(kScaleGetsATrial, kMillion, random)));
    large_get_ns.push_back(time_get_ns(large, random_keys(kScaleGetsATrial, kTenMillion, random)));
  }

  // Creation is a mean, since a median would leave out the trials in which an index grew.
  const double large_bytes = bytes_a_key(large, kTenMillion);
  return {.time_ns = median(large_get_ns),
          .named = {{"create_10M_ns", mean(large_create_ns)},
                    {"create_x", mean(large_create_ns) / mean(small_create_ns)},
                    {"get_10M_ns", median(large_get_ns)},
                    {"get_x", median_ratio(large_get_ns, small_get_ns)},
                    {"bytes_10M", large_bytes},
                    {"bytes_x", large_bytes / bytes_a_key(small, kMillion)}}};
}

}  // namespace

void add_memory_rows(Rows& rows) {
  rows.add("keys/bytes", measure_bytes);
  rows.add("keys/churn", measure_churn);
  rows.add("keys/scale", measure_scale);
}

}  // namespace bench
