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

  // Reading JSON needs simdjson, which the package must bring along.
  latchbus::Event event;
  if (latchbus::Event::can_read_json() &&
      !(event.read_json(R"({"x": 2})") && latchbus::Filter("x > 1").matches(event))) {
    return 1;
  }

  const latchbus::Update update = subscriber.try_next().value();
  std::cout << update.key() << " #" << update.seq() << ": x " << update.as<Pose>().x << '\n';
  latchbus::Bus::remove("consumer");
}
