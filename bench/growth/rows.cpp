// What set-up calls cost as a bus grows, and how long they keep others from the set-up lock.
#include "growth/rows.hpp"

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "bench_timing/process.hpp"
#include "bench_timing/statistics.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using Named = std::map<std::string, double>;

std::string key_at(std::size_t number) { return "k/" + std::to_string(number); }

std::string sensor_at(std::size_t number, const std::string& robot) {
  return "robot/" + robot + "/sensor/" + std::to_string(number);
}
std::string sensor_at(std::size_t number) {
  return sensor_at(number, std::to_string(number % 100));
}

void put_numbered(latchbus::Bus& bus, std::size_t count) {
  for (std::size_t number = 0; number < count; ++number) bus.put(key_at(number), "x");
}

double time_each_ns(std::size_t count, const auto& step) {
  return time_ns([&] {
           for (std::size_t number = 0; number < count; ++number) step(number);
         }) /
         static_cast<double>(count);
}

/// The longest that another thread's set-up call takes during the work, in ms. That is a hold of
/// the lock, and the rest of the nap that the waiter was taking.
double longest_wait_ms(const Scratch& scratch, const auto& work) {
  const latchbus::Bus other = scratch.open_bus();
  double longest_ns = 0;
  {
    const std::jthread prober([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        longest_ns = std::max(longest_ns, time_ns([&] { static_cast<void>(other.rules()); }));
        std::this_thread::sleep_for(std::chrono::microseconds(500));
      }
    });
    work();
  }
  return longest_ns / 1e6;
}

Named measure_waits(std::size_t keys) {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  std::optional<latchbus::Subscriber> subscriber = bus.subscribe("#");
  Named waits;
  const auto add = [&](const std::string& name, const auto& work) {
    waits[name + "_ms"] = longest_wait_ms(scratch, work);
  };
  add("make", [&] { put_numbered(bus, keys); });
  add("leave", [&] { subscriber.reset(); });
  add("subscribe", [&] { subscriber = bus.subscribe("#"); });
  subscriber.reset();
  add("configure", [&] { bus.configure("#", {.history = 2}); });
  add("check", [&] { require(bus.check().ok(), "the check found damage"); });
  add("erase", [&] {
    for (std::size_t number = 0; number < keys; ++number) bus.erase(key_at(number));
  });
  waits["worst_ms"] = std::ranges::max_element(waits, {}, &Named::value_type::second)->second;
  return waits;
}

Named measure_subscribing(std::size_t keys) {
  constexpr std::size_t kSubscribers = 50;
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  put_numbered(bus, keys);
  std::vector<latchbus::Subscriber> subscribers;
  const double each_ns =
      time_each_ns(kSubscribers, [&](std::size_t) { subscribers.push_back(bus.subscribe("#")); });
  const auto bytes = static_cast<double>(bus.stats().subscriber_bytes);
  return {{"each_ms", each_ns / 1e6}, {"each_MiB", bytes / kSubscribers / (1 << 20)}};
}

Named measure_dead_subscribers(std::size_t keys) {
  const Scratch scratch;
  const latchbus::BusOptions options{.housekeeping_thread = false, .directory = scratch.path()};
  latchbus::Bus bus = latchbus::Bus::open("bench", options);
  put_numbered(bus, keys);
  Child([&] {
    const latchbus::Bus own = latchbus::Bus::open("bench", options);
    auto* const crowd = new std::vector<latchbus::Subscriber>;  // It dies with them open.
    while (crowd->size() < 200)
      crowd->push_back(own.subscribe("#", {.start = latchbus::Start::now}));
  }).join();
  const double clean_up_ns = time_ns([&] { bus.maintain(); });
  require(bus.stats().subscriber_bytes == 0, "the dead left memory behind");
  return {{"clean_up_ms", clean_up_ns / 1e6}};
}

double time_unrelated_key_ns(latchbus::Bus& bus) {
  return time_each_ns(5000,
                      [&](std::size_t number) { bus.put(sensor_at(number, "other") + "/x", "x"); });
}

Named measure_patterns(std::size_t count) {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  std::vector<std::string> exact;
  std::vector<std::string> wild;
  for (std::size_t number = 0; number < count; ++number) {
    bus.put(exact.emplace_back(sensor_at(number)), "x");
    wild.push_back(sensor_at(number, "+"));
  }
  std::vector<latchbus::Subscriber> subscribers;
  const auto time_pattern_ns = [&](const std::vector<std::string>& patterns) {
    return time_ns([&] { subscribers.push_back(bus.subscribe(patterns)); }) /
           static_cast<double>(count);
  };
  Named figures{{"exact_ns", time_pattern_ns(exact)}, {"wild_ns", time_pattern_ns(wild)}};
  latchbus::Subscriber growing = bus.subscribe("first");
  figures["add_ns"] = time_each_ns(count, [&](std::size_t number) { growing.add(exact[number]); });
  figures["new_key_ns"] = time_unrelated_key_ns(bus);
  return figures;
}

Named measure_rules(std::size_t count) {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  const double configure_ns = time_each_ns(
      count, [&](std::size_t number) { bus.configure(sensor_at(number), {.history = 2}); });
  return {{"configure_ns", configure_ns}, {"new_key_ns", time_unrelated_key_ns(bus)}};
}

Named measure_history(std::size_t depth) {
  const Scratch scratch;
  latchbus::Bus bus = scratch.open_bus();
  bus.configure("key", {.history = depth});
  bus.put("key", "x");
  const auto first_bytes = static_cast<double>(bus.stats().value_bytes);
  const double put_ns = time_each_ns(depth, [&](std::size_t) { bus.put("key", "x"); });
  require(bus.history("key").size() == depth, "the history is not full");
  return {{"first_bytes", first_bytes}, {"put_ns", put_ns}};
}

}  // namespace

Figures at_both_sizes(std::size_t size, const AtSize& measure, const std::string& main,
                      double unit_ns) {
  Figures figures;
  for (const auto& [name, figure] : measure(size)) figures.named[name + "_1x"] = figure;
  for (const auto& [name, figure] : measure(10 * size)) figures.named[name + "_10x"] = figure;
  figures.time_ns = figures.named.at(main + "_10x") * unit_ns;
  figures.named["growth"] = figures.named.at(main + "_10x") / figures.named.at(main + "_1x");
  return figures;
}

void add_growth_rows(Rows& rows) {
  const auto add = [&](const std::string& name, std::size_t size, const AtSize& measure,
                       const std::string& main) {
    rows.add("growth/" + name,
             [=] { return at_both_sizes(size, measure, main, main.ends_with("_ms") ? 1e6 : 1); });
  };
  add("waits", 100'000, measure_waits, "worst_ms");
  add("subscribing", 10'000, measure_subscribing, "each_ms");
  add("dead_subscribers", 10'000, measure_dead_subscribers, "clean_up_ms");
  add("patterns", 1000, measure_patterns, "new_key_ns");
  add("rules", 500, measure_rules, "new_key_ns");
  add("history", 6553, measure_history, "put_ns");
  add_idle_crowd_row(rows);
}

}  // namespace bench
