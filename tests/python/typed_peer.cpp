// The C++ side of test_types.py: typed_peer publish|read. It uses the bus "test".
#include <array>
#include <cstdint>
#include <iostream>
#include <string_view>

#include <latchbus/latchbus.hpp>

namespace robot {

enum class Mode : std::uint8_t { idle, moving };

struct Point {
  float x, y;
};
LATCHBUS_DESCRIBE(Point, x, y);

struct Unnamed {
  std::int16_t first, second;
};

struct State {
  bool ready;
  double speed;
  char name[6];
  Mode mode;
  std::int32_t grid[2][3];
  std::array<Point, 2> path;
  Unnamed raw;
};
LATCHBUS_DESCRIBE(State, ready, speed, name, mode, grid, path, raw);

}  // namespace robot

int main(int argc, char** argv) {
  latchbus::Bus bus = latchbus::Bus::open("test");
  if (argc == 2 && std::string_view(argv[1]) == "publish") {
    bus.publisher<robot::State>("state").publish({true,
                                                  1.5,
                                                  "arm",
                                                  robot::Mode::moving,
                                                  {{1, 2, 3}, {4, 5, -6}},
                                                  {{{1, 2}, {3, 4}}},
                                                  {1, 2}});
    bus.publisher<double>("number").publish(2.5);
    bus.publisher<std::uint64_t>("count").publish(7);
    return 0;
  }
  const robot::State state = bus.reader<robot::State>("state").read().value().value;
  std::cout << state.name << ' ' << state.grid[1][2] << ' ' << state.path[1].y << ' '
            << bus.get("number").value().as<double>() << ' '
            << bus.get("count").value().as<std::uint64_t>() << '\n';
}
