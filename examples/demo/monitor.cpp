// The monitor: it hears every update on the bus, and when the flight is over says what it saw.
// Nobody tells it that the controller has been killed: it learns that from the bus.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "plot.hpp"
#include "roles.hpp"

namespace demo {
namespace {

using latchbus::Clock;
using latchbus::Duration;
using latchbus::Update;

/// How one key's updates arrived.
struct Traffic {
  std::vector<Duration> delays;  ///< From the publish to this process, its waking up included.
  std::uint64_t missed = 0;

  void note(const Update& update) {
    delays.push_back(update.age());
    missed += update.missed();
  }
};

struct Flight {
  Clock::time_point start = Clock::now();
  Traffic state_traffic;
  Traffic command_traffic;
  Traffic frame_traffic;
  std::vector<Point> heights;
  std::vector<Update> commands;
  std::size_t torn_frames = 0;
  bool controller_lost = false;
  Clock::time_point restarted;

  [[nodiscard]] double seconds_at(Clock::time_point time) const {
    return Seconds(time - start).count();
  }
};

bool is_whole(const Update& frame) {
  const auto& pixels = frame.view<Frame>().pixels;  // The very memory that the camera wrote.
  return std::ranges::all_of(pixels, [&](std::uint32_t pixel) { return pixel == frame.seq(); });
}

Flight record(latchbus::Bus& bus) {
  latchbus::Subscriber everything = bus.subscribe("#", {.report_writer_lost = true});
  Flight flight;
  bus.put(kListeningKey, "");

  while (const std::optional<Update> update = everything.next()) {
    if (update->kind() == latchbus::Kind::writer_lost) {
      if (update->key() != kCommandKey || flight.controller_lost) continue;
      flight.controller_lost = true;
      std::printf(
          "The monitor hears from the bus that %s has lost its publisher, %.0f ms after its last "
          "value.\n",
          kCommandKey, Seconds(update->age()).count() * 1e3);
    } else if (update->key() == kStateKey) {
      flight.state_traffic.note(*update);
      flight.heights.push_back(
          {flight.seconds_at(update->time()), update->as<State>().height_metres});
    } else if (update->key() == kCommandKey) {
      flight.command_traffic.note(*update);
      flight.commands.push_back(*update);
    } else if (update->key() == kFrameKey) {
      flight.frame_traffic.note(*update);
      if (!is_whole(*update)) ++flight.torn_frames;
    } else if (update->key() == kRestartKey) {
      flight.restarted = update->time();
    } else if (update->key() == kTargetKey && update->kind() == latchbus::Kind::erased) {
      break;
    }
  }
  return flight;
}

void print_traffic(const char* key, std::size_t value_bytes, Traffic traffic) {
  if (traffic.delays.empty()) throw std::runtime_error(std::string("nothing came on ") + key);
  std::ranges::sort(traffic.delays);
  const auto microseconds_at = [&](std::size_t percentile) {
    return Seconds(traffic.delays[traffic.delays.size() * percentile / 100]).count() * 1e6;
  };
  std::printf("  %-14s %8zu %9zu %7ju %8.1f us %8.1f us\n", key, value_bytes, traffic.delays.size(),
              std::uintmax_t{traffic.missed}, microseconds_at(50), microseconds_at(99));
}

void print_report(const Flight& flight) {
  const std::vector<Update>& commands = flight.commands;
  const auto old_last = std::ranges::adjacent_find(commands, std::not_equal_to(), &Update::writer);
  if (old_last == commands.end()) throw std::runtime_error("no second controller was heard");
  const auto new_first = std::next(old_last);
  if (!flight.controller_lost)
    throw std::runtime_error("the bus did not tell of the controller's death");

  std::printf("\nHeight in metres. Under the x marks no controller was running.\n\n");
  print_plot(flight.heights, flight.seconds_at(old_last->time()),
             flight.seconds_at(new_first->time()));

  std::printf("\nWhat reached the monitor, which sleeps between updates, and how soon:\n\n");
  std::printf("  %-14s %8s %9s %7s %11s %11s\n", "key", "bytes", "received", "missed", "median",
              "p99");
  print_traffic(kStateKey, sizeof(State), flight.state_traffic);
  print_traffic(kCommandKey, sizeof(Command), flight.command_traffic);
  print_traffic(kFrameKey, sizeof(Frame), flight.frame_traffic);

  const auto before = old_last->as<Command>();
  const auto after = new_first->as<Command>();
  const Seconds first_life = old_last->time() - commands.front().time();
  std::printf(
      "\nThe first controller ran at %.0f Hz, and died after cycle %ju with a trim of %.2f N.\n",
      static_cast<double>(before.cycle - 1) / first_life.count(), std::uintmax_t{before.cycle},
      before.trim_newtons);
  std::printf("The second took over %.1f ms after its fork, at cycle %ju with a trim of %.2f N.\n",
              Seconds(new_first->time() - flight.restarted).count() * 1e3,
              std::uintmax_t{after.cycle}, after.trim_newtons);
  std::printf(
      "The drone ended at %.2f m. Every pixel received was checked: %zu frames were torn.\n",
      flight.heights.back().value, flight.torn_frames);
}

}  // namespace

void run_monitor(latchbus::Bus& bus) { print_report(record(bus)); }

}  // namespace demo
