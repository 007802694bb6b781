// `Delivery::latest`: a slow display of fast keys gets only the newest value of each. With `.known`
// it starts from what it already holds, and is sent just the difference.
#include <unistd.h>

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

using namespace latchbus;

namespace {

void redraw(Subscriber& prices, const std::string& title) {
  std::map<std::string, std::string> lines;  // Changed keys come in no particular order.
  while (const std::optional<Update> update = prices.try_next()) {
    std::string line = update->kind() == Kind::erased ? "(gone)" : update->text();
    if (update->missed() > 0) line += ", skipping " + std::to_string(update->missed());
    lines[std::string(update->key())] = line;
  }
  std::cout << title << ":\n";
  for (const auto& [key, line] : lines) std::cout << "  " << key << " = " << line << '\n';
}

}  // namespace

int main() {
  Bus bus = Bus::open("latest-" + std::to_string(getpid()));
  bus.put("prices/copper", "9");
  bus.put("prices/gold", "2400");
  bus.put("prices/tin", "31");

  // What the display held when it was last closed.
  std::vector<KeyHash> held;
  for (const Value& price : bus.list("prices/#")) {
    held.push_back({std::string(price.key()), price.hash()});
  }

  bus.put("prices/gold", "2410");
  bus.erase("prices/tin");

  Subscriber prices = bus.subscribe("prices/#", {.delivery = Delivery::latest, .known = held});
  redraw(prices, "on opening");  // Copper is as it was, so it is not sent.

  for (int price = 2411; price <= 3410; ++price) bus.put("prices/gold", std::to_string(price));
  redraw(prices, "a thousand prices later");

  Bus::remove(bus.name());
}
