// Uses a typed publisher and a subscriber, so that both templates and compiled code must be found.
#include <iostream>

#include <latchbus/latchbus.hpp>

struct Pose {
  double x, y;
};
LATCHBUS_DESCRIBE(Pose, x, y);

int main() {
  latchbus::Bus bus = latchbus::Bus::open("consumer");
  latchbus::Subscriber subscriber = bus.subscribe("arm/#");
  bus.publisher<Pose>("arm/pose").publish({.x = 1.5, .y = 2});

  const latchbus::Update update = subscriber.try_next().value();
  std::cout << update.key() << " #" << update.seq() << ": x " << update.as<Pose>().x << '\n';
  latchbus::Bus::remove("consumer");
}
