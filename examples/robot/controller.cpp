// Drives to the point in the key `target`, for as long as the sensors are up to date.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "robot.hpp"

namespace robot {
namespace {

struct Speeds {
  double left = 0, right = 0;
};

/// Turns on the spot, and drives when it faces the target and the way is clear.
Speeds steer(const Pose& pose, const Point& target, double range_ahead) {
  const double dx = target.x - pose.position.x;
  const double dy = target.y - pose.position.y;
  const double distance = std::hypot(dx, dy);
  if (distance < 0.05) return {};
  const double error = std::remainder(std::atan2(dy, dx) - pose.heading, 2 * std::numbers::pi);
  const bool may_drive = std::abs(error) < 0.3 && range_ahead > 0.5;
  const double forward = may_drive ? std::min(5 * distance, 1.5) : 0;
  const double turn = 8 * error * kWheelGap / 2;
  return {forward - turn, forward + turn};
}

}  // namespace

void controller(Bus& bus) {
  auto in = bus.group_reader<Pose, Scan, Point>("sensors/imu", "sensors/lidar", "target");
  auto out =
      bus.group_publisher<double, double>("wheels/left", "wheels/right", {.exclusive = true});

  Executor loop;
  loop.every(10ms, [&] {
    Speeds speeds;
    if (auto now = in.read()) {
      const auto& [pose, scan, target] = *now;
      if (pose.age() < kSensorDeadline && scan.age() < kSensorDeadline) {
        speeds = steer(pose.value, target.value, scan.value.items()[0]);
      }
    }
    out.publish(speeds.left, speeds.right);
  });
  run_until_signal(loop);
}

}  // namespace robot
