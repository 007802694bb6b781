// `consumer publish` and `consumer subscribe`. They are typed, so that both templates and compiled
// code must be found, and two compilers must agree on the type.
#include <chrono>
#include <iostream>
#include <string_view>

#include <latchbus/latchbus.hpp>

struct Pose {
  double x, y;
};
LATCHBUS_DESCRIBE(Pose, x, y);

namespace {

/// Reading JSON needs simdjson, which the package must bring along.
bool filters_json() {
  latchbus::Event event;
  return !latchbus::Event::can_read_json() ||
         (event.read_json(R"({"x": 2})") && latchbus::Filter("x > 1").matches(event));
}

/// Catching needs the library's type information.
bool catches_errors() {
  try {
    latchbus::validate_key("$reserved");
  } catch (const latchbus::Error& error) {
    return error.code() == latchbus::Errc::invalid_argument;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !filters_json() || !catches_errors()) return 1;
  latchbus::Bus bus = latchbus::Bus::open("consumer");
  if (std::string_view(argv[1]) == "publish") {
    bus.publisher<Pose>("arm/pose").publish({.x = 1.5, .y = 2});
    return 0;
  }
  const latchbus::Update update = bus.subscribe("arm/#").next(std::chrono::seconds(60)).value();
  std::cout << update.key() << " #" << update.seq() << ": x " << update.as<Pose>().x << '\n';
}
