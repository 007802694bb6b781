// Writes ./store. Release 0.1 ran it to make store.tar.gz.
#include <chrono>
#include <string>
#include <vector>

#include "shop.hpp"

using namespace latchbus;
using namespace shop;
using namespace std::chrono_literals;

namespace {

void write_keys(Bus& bus) {
  bus.configure("config/#", {.history = 4});
  bus.configure("sessions/+", {.ttl = 1h});

  bus.persist("config/#");
  bus.put("config/mode", "manual");
  bus.put("config/mode", "auto");
  bus.put("config/forgotten", "soon erased");
  bus.erase("config/forgotten");
  // A new pattern compacts the log, so what follows is in another form than what came before.
  bus.persist("prices/+", Sync::always);
  bus.publisher<Price>("prices/tea").publish({350, "EUR"});
  bus.publisher<double>("config/gain").publish(0.25);
  bus.publisher<Undescribed>("config/pair").publish({1, 2});
  bus.put("config/long", long_text());
  bus.put("config/empty", "");
  bus.put("config/größe", "42");
  bus.put("config/erased", "soon erased");
  bus.erase("config/erased");
  bus.put("unstored", "lost at a reboot");
}

void write_orders(Bus& bus) {
  Stream orders = bus.stream("orders", {.pattern = "orders/#", .segment_bytes = 64 << 10});
  Publisher<Order> publisher = bus.publisher<Order>("orders/{id}");
  for (std::uint32_t id = 1; id <= 6; ++id) publisher.publish(order(id));
  bus.erase("orders/1");                // Offset 7.
  orders.append(long_text(), "notes");  // Offset 8.

  // 1, 2 and 4 are settled, 3 was tried once, 5 is delayed, and the rest are untouched.
  Durable billing = orders.durable("billing", {.ack_wait = 90s});
  std::vector<Message> taken;
  while (taken.size() < 5) taken.push_back(billing.try_next().value());
  CHECK(taken[0].ack() && taken[1].ack() && taken[2].nack() && taken[3].ack());
  CHECK(taken[4].nack(std::chrono::years(100)));

  // 2 is a dead letter, and 4 is settled.
  Durable express = orders.durable("express", {.pattern = "orders/+",
                                               .where = "urgent == true",
                                               .max_deliveries = 1,
                                               .dead_letter = "undelivered",
                                               .ordered_by_key = true,
                                               .max_pending = 100});
  CHECK(express.try_next().value().nack());
  CHECK(express.try_next().value().ack());
}

/// Several segments, of which retention has dropped the first.
void write_log(Bus& bus) {
  Stream log = bus.stream("log", {.sync = Sync::always, .max_bytes = 256 << 10});
  const Durable late = log.durable("late");
  for (int number = 1; number <= 40; ++number) {
    log.append(std::to_string(number) + std::string(10'000, ' '));
  }
}

}  // namespace

int main() {
  {
    Bus bus = Bus::open("writer", {.store_dir = "store"});
    write_keys(bus);
    write_orders(bus);
    write_log(bus);
    bus.sync();
  }
  Bus::remove("writer");
}
