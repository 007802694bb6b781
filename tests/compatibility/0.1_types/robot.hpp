// Types that release 0.1 described less fully than later releases do, or named otherwise.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <latchbus/latchbus.hpp>

namespace robot {

struct Pose {
  double x, y, theta;
};

enum class Mode : std::uint8_t { idle, moving };

struct State {
  char names[3][8];
  std::int32_t grid[2][3];
  Mode mode;
  std::chrono::milliseconds timeout;
  Pose pose;
};
LATCHBUS_DESCRIBE(State, names, grid, mode, timeout, pose);

template <class T, class Index = std::size_t>
struct Vec {
  T x, y;
};

template <Mode Wanted>
struct Request {
  std::int32_t id;
};
using Move = Request<Mode::moving>;
LATCHBUS_DESCRIBE(Move, id);

inline State state(std::int32_t corner) {
  return {{"one", "two", "three"},
          {{1, 2, 3}, {4, 5, corner}},
          Mode::moving,
          std::chrono::milliseconds(250),
          {1, 2, 3}};
}

/// Publishes a value of each type, all made from one number.
inline void publish_all(latchbus::Bus& bus, std::int32_t number) {
  bus.publisher<Pose>("keys/pose").publish({1, 2, static_cast<double>(number)});
  bus.publisher<State>("keys/state").publish(state(number));
  bus.publisher<Vec<float>>("keys/vec").publish({0, static_cast<float>(number)});
  bus.publisher<Move>("keys/move").publish({number});
  bus.publisher<long long>("keys/count").publish(number);
  bus.publisher<std::chrono::seconds>("keys/delay").publish(std::chrono::seconds(number));
  bus.publisher<Mode>("keys/mode").publish(Mode::moving);
}

}  // namespace robot
