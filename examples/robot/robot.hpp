// What the robot's nodes share. Lengths are in metres, angles in radians and times in seconds.
#pragma once

#include <chrono>

#include <latchbus/latchbus.hpp>

namespace robot {

using namespace latchbus;
using namespace std::chrono_literals;

struct Point {
  double x, y;
};
struct Pose {
  Point position;
  double heading;
};
struct Trip {
  Point from, to;
};
enum class Health { ok, late, lost };
using Scan = Array<float>;  // The range at each degree, anticlockwise from straight ahead.
using Path = Array<Point>;

constexpr double kRoomRadius = 5;  // The room is round, and the robot starts at its centre.
constexpr double kWheelGap = 0.4;
constexpr auto kSensorDeadline = 250ms;

/// Runs the loop until SIGINT or SIGTERM, so that the node then closes its bus.
void run_until_signal(Executor& loop);

void imu(Bus& bus);
void lidar(Bus& bus);
void controller(Bus& bus);
void planner(Bus& bus);
void go(Bus& bus, Point goal);
void supervisor(Bus& bus);

}  // namespace robot
