#include "room/rows.hpp"

#include <random>

#include <latchbus/latchbus.hpp>

#include "bench_timing/require.hpp"
#include "bench_timing/statistics.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using latchbus::Bus;

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kSmallMiB = 32;

struct FullBus {
  explicit FullBus(std::size_t mib)
      : bus(Bus::open("bench", {.capacity_bytes = mib * kMiB, .directory = memory.path()})) {}

  /// False if the bus is full.
  bool put_next(const std::string& value) try {
    bus.put(std::to_string(keys), value);
    ++keys;
    return true;
  } catch (const latchbus::Error& error) {
    if (error.code() != latchbus::Errc::full) throw;
    return false;
  }
  void fill(std::size_t size) {
    for (const std::string value(size, 'x'); put_next(value);) {
    }
  }
  /// Keeps one key in twenty.
  void erase_most() {
    std::mt19937 random(1);
    for (std::size_t key = 0; key < keys; ++key) {
      if (random() % 20 != 0) bus.erase(std::to_string(key));
    }
  }

  Scratch memory;
  std::size_t keys = 0;
  Bus bus;
};

/// The main time is the larger bus's. The other figures are given for both.
Figures at_two_sizes(Figures (*measure)(std::size_t mib)) {
  const Figures small = measure(kSmallMiB);
  Figures large = measure(10 * kSmallMiB);
  for (const auto& [name, figure] : small.named) large.named["32MiB_" + name] = figure;
  large.named["32MiB_ns"] = small.time_ns;
  large.named["x_32MiB"] = large.time_ns / small.time_ns;
  return large;
}

/// A put that is refused, and the last thousand new keys before that.
Figures measure_nearly_full(std::size_t mib) {
  FullBus full(mib);
  Samples taken_ns;
  for (bool has_room = true; has_room;) {
    taken_ns.push_back(time_ns([&] { has_room = full.put_next("x"); }));
  }
  const std::string large(100'000, 'x');
  Samples refused_ns(1000);
  std::ranges::generate(refused_ns,
                        [&] { return time_ns([&] { static_cast<void>(full.put_next(large)); }); });
  return {.time_ns = mean(refused_ns),
          .named = {{"last_keys_ns", mean(Samples(taken_ns.end() - 1001, taken_ns.end() - 1))}}};
}

/// The put that gathers the free memory, for each MiB of the bus, and how much can then be used.
Figures measure_fragmentation(std::size_t mib) {
  FullBus full(mib);
  full.fill(100);
  full.erase_most();
  const double put_ns =
      time_ns([&] { require(full.put_next(std::string(200'000, 'x')), "the bus stayed full"); });
  full.fill(2000);
  const auto used = static_cast<double>(full.bus.stats().used_bytes);
  return {.time_ns = put_ns / static_cast<double>(mib),
          .named = {{"used_share", used / static_cast<double>(mib * kMiB)}}};
}

/// For each MiB of the bus.
Figures measure_trim(std::size_t mib) {
  FullBus full(mib);
  full.fill(1000);
  full.erase_most();
  const double trim_ns = time_ns([&] { full.bus.trim(); });
  const latchbus::Stats stats = full.bus.stats();
  return {.time_ns = trim_ns / static_cast<double>(mib),
          .named = {{"kept_MiB", static_cast<double>(stats.file_bytes) / kMiB},
                    {"used_MiB", static_cast<double>(stats.used_bytes) / kMiB}}};
}

}  // namespace

void add_room_rows(Rows& rows) {
  rows.add("room/nearly_full", [] { return at_two_sizes(measure_nearly_full); });
  rows.add("room/fragmentation", [] { return at_two_sizes(measure_fragmentation); });
  rows.add("room/trim", [] { return at_two_sizes(measure_trim); });
}

}  // namespace bench
