// Content filters: one subscriber holds every customer's price alert, and each tick says whose
// alerts it sets off.
#include <unistd.h>

#include <array>
#include <iostream>
#include <map>
#include <string>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

struct Tick {
  std::array<char, 8> symbol;
  double price;
  std::uint64_t volume;
};

int main() {
  Bus bus = Bus::open("stock-alerts-" + std::to_string(getpid()));
  Publisher<Tick> feed = bus.publisher<Tick>("ticks/{symbol}");

  // A few filters are tested by the publisher, so this one sleeps through all other ticks.
  Subscriber screen = bus.subscribe(
      "ticks/#", {.where = "symbol == 'INTC' and price > 50", .report_unmatched = true});

  // Many go into an index in the subscriber's own process, and cost the publisher nothing.
  Subscriber desk = bus.subscribe("ticks/#", {.where = "false"});
  std::map<FilterId, std::string> alerts;
  const auto add_alert = [&](const std::string& filter) {
    alerts[desk.add_filter(filter)] = filter;
  };
  add_alert("volume >= 1e6");
  for (int limit = 1; limit <= 10'000; ++limit) {
    add_alert("symbol == 'AMD' and price between " + std::to_string(limit) + " and " +
              std::to_string(limit + 1));
  }

  feed.publish({{"INTC"}, 49.5, 1'000});
  feed.publish({{"INTC"}, 50.5, 2'000'000});
  feed.publish({{"AMD"}, 120, 5'000});
  feed.publish({{"INTC"}, 48, 3'000});

  while (const std::optional<Update> tick = screen.try_next()) {
    std::cout << "screen: " << tick->key() << " at " << tick->as<Tick>().price
              << (tick->kind() == Kind::unmatched ? " no longer matches\n" : " matches\n");
  }
  while (const std::optional<Update> tick = desk.try_next()) {
    for (const FilterId id : tick->matches()) {
      std::cout << "alert: " << tick->key() << " sets off " << alerts[id] << '\n';
      desk.remove_filter(id);  // Each fires once.
    }
  }

  Bus::remove(bus.name());
}
