#include "cpp_peer.h"

#include <latchbus/latchbus.hpp>

void cpp_publish_tick(const char* key, double price) {
  Tick tick{};
  tick.price = price;
  latchbus::Bus::open("test").publisher<Tick>(key).publish(tick);
}

double cpp_read_price(const char* key) {
  return latchbus::Bus::open("test").reader<Tick>(key).read().value().value.price;
}

void cpp_publish_crew(const char* key) {
  latchbus::Bus::open("test").publisher<Crew>(key).publish({{"one", "two", "three"}, moving});
}

float cpp_read_last_y(const char* key) {
  const latchbus::Value value = latchbus::Bus::open("test").get(key).value();
  return value.view<latchbus::Array<Point, short>>().items().back().y;
}
