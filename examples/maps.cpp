// The bus as a map that processes share: conditional writes, expiry, skipping repeats, and keys
// taken from the message.
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

#include <latchbus/latchbus.hpp>

using namespace latchbus;
using namespace std::chrono_literals;

struct Tick {
  char symbol[8];
  double price;
};

namespace {

void elect_a_leader(Bus& bus) {
  for (const char* candidate : {"ada", "bob"}) {
    const bool won = bus.put_if("leader", candidate, 0).has_value();  // 0 means "only if absent".
    std::cout << candidate << (won ? " leads\n" : " follows\n");
  }
  // Expecting the number that was read makes a read, change and write safe beside other writers.
  const Value leader = bus.get("leader").value();
  if (bus.put_if("leader", "bob", leader.seq())) std::cout << leader.text() << " hands over\n";
}

void let_a_lease_expire(Bus& bus) {
  bus.configure("leases/#", {.ttl = 50ms});
  Subscriber expiries = bus.subscribe("leases/#", {.kinds = Kind::erased});
  bus.put("leases/printer", "ada");
  if (const std::optional<Update> expiry = expiries.next(10s)) {
    std::cout << expiry->key() << " expired\n";
  }
}

void skip_repeats(Bus& bus) {
  Publisher<> mode = bus.publisher("mode", {.skip_unchanged = true});
  for (const char* text : {"auto", "auto", "manual"}) {
    const Seq seq = mode.publish(text);
    std::cout << "mode " << text << " is #" << seq << '\n';
  }
}

void split_by_symbol(Bus& bus) {
  Publisher<Tick> ticks = bus.publisher<Tick>("ticks/{symbol}");
  ticks.publish({"INTC", 50.25});
  ticks.publish({"AMD", 120.5});
  ticks.publish({"INTC", 50.75});
  for (const Value& last : bus.list("ticks/#")) {  // In key order.
    std::cout << last.key() << " = " << last.as<Tick>().price << '\n';
  }
}

}  // namespace

int main() {
  Bus bus = Bus::open("maps-" + std::to_string(getpid()));

  elect_a_leader(bus);
  let_a_lease_expire(bus);
  skip_repeats(bus);
  split_by_symbol(bus);

  Bus::remove(bus.name());
}
