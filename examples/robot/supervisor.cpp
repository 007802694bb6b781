// Keeps each sensor's state in a key: for sensors/imu, that is health/sensors/imu.
#include <string>

#include "robot.hpp"

namespace robot {

void supervisor(Bus& bus) {
  Subscriber sensors = bus.subscribe(
      "sensors/+", {.keys_only = true, .deadline = kSensorDeadline, .report_writer_lost = true});

  Executor loop;
  loop.on(sensors, [&](const UpdateView& update) {
    Health health = Health::ok;
    if (update.kind() == Kind::stale) health = Health::late;
    if (update.kind() == Kind::writer_lost || !bus.alive(update.writer())) health = Health::lost;

    const std::string key = "health/" + std::string(update.key());
    bus.publisher<Health>(key, {.skip_unchanged = true}).publish(health);
  });
  run_until_signal(loop);
}

}  // namespace robot
