// A lidar, which sees the wall of the room.
#include <cmath>
#include <numbers>
#include <utility>

#include "robot.hpp"

namespace robot {
namespace {

float range_to_wall(const Pose& pose, int degrees) {
  const auto [x, y] = pose.position;
  const double angle = pose.heading + degrees * std::numbers::pi / 180;
  const double along = x * std::cos(angle) + y * std::sin(angle);
  const double across = x * std::sin(angle) - y * std::cos(angle);
  return static_cast<float>(std::sqrt(kRoomRadius * kRoomRadius - across * across) - along);
}

}  // namespace

void lidar(Bus& bus) {
  auto poses = bus.reader<Pose>("sensors/imu");
  auto out = bus.publisher<Scan>("sensors/lidar", {.exclusive = true});

  Executor loop;
  loop.every(50ms, [&] {
    const auto pose = poses.read();
    if (!pose) return;
    auto scan = out.loan(360);
    int degrees = 0;
    for (float& range : scan.items()) range = range_to_wall(pose->value, degrees++);
    out.publish(std::move(scan));
  });
  run_until_signal(loop);
}

}  // namespace robot
