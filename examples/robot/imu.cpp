// An IMU that estimates the pose. With no hardware to read, it follows the speeds of the wheels.
#include <cmath>

#include "robot.hpp"

namespace robot {

void imu(Bus& bus) {
  auto wheels = bus.group_reader<double, double>("wheels/left", "wheels/right");
  auto out = bus.publisher<Pose>("sensors/imu", {.exclusive = true});
  Pose pose{};
  if (auto last = bus.get("sensors/imu")) pose = last->as<Pose>();  // After a restart.

  Executor loop;
  loop.every(10ms, [&] {
    if (auto now = wheels.read()) {
      const auto& [left, right] = *now;
      const double step = left.age() < 50ms ? 0.01 : 0;  // Motors stop if their controller does.
      const double forward = (left.value + right.value) / 2 * step;
      pose.position.x += forward * std::cos(pose.heading);
      pose.position.y += forward * std::sin(pose.heading);
      pose.heading += (right.value - left.value) / kWheelGap * step;
    }
    out.publish(pose);
  });
  run_until_signal(loop);
}

}  // namespace robot
