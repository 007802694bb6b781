// The C++ side of test_types.py and test_arrays.py: typed_peer publish|order|path|read. It uses the
// bus "test".
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string_view>

#include <latchbus/latchbus.hpp>

namespace robot {

enum class Mode : std::uint8_t { idle, moving };

struct Point {
  float x, y;
};

/// Opaque, since it has bit-fields.
struct Unnamed {
  std::int16_t first : 16, second : 16;
};

enum class Side : char { buy = 'B', sell = 'S' };

struct Order {
  char names[3][8];
  Side side;
  std::chrono::milliseconds timeout;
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
  if (argc == 2 && std::string_view(argv[1]) == "order") {
    bus.publisher<robot::Order>("order").publish(
        {{"one", "two", "three"}, robot::Side::sell, std::chrono::milliseconds(250)});
    return 0;
  }
  if (argc == 2 && std::string_view(argv[1]) == "path") {
    using Path = latchbus::Array<robot::Point, std::uint16_t>;
    const Path path = bus.get("path").value().as<Path>();
    latchbus::Tensor<float> matrix({path.size(), 2});
    for (std::size_t row = 0; row < path.size(); ++row) matrix(row, 1) = path.items()[row].y;
    bus.publisher<latchbus::Tensor<float>>("matrix").publish(matrix);
    bus.publisher<Path>("path").publish(path.header() + 1, path.items().first(1));
    return 0;
  }
  const robot::State state = bus.reader<robot::State>("state").read().value().value;
  std::cout << state.name << ' ' << state.grid[1][2] << ' ' << state.path[1].y << ' '
            << bus.get("number").value().as<double>() << ' '
            << bus.get("count").value().as<std::uint64_t>() << '\n';
}
