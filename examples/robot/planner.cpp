// The service `plan`, and a client that has the robot follow its answer.
#include <array>
#include <cmath>
#include <iostream>

#include "robot.hpp"

namespace robot {

void planner(Bus& bus) {
  auto server = bus.server<Trip, Path>("plan");

  Executor loop;
  loop.on(server, [](Request<Trip, Path>& request) {
    const auto [from, to] = request.value();
    if (std::abs(to.x) <= 3 && std::abs(to.y) <= 3) {
      request.reply(Path(std::array{Point{to.x, from.y}, to}));  // Along x, and then along y.
    } else {
      request.fail("the goal is off the map");
    }
  });
  run_until_signal(loop);
}

void go(Bus& bus, Point goal) {
  Subscriber poses = bus.subscribe("sensors/imu", {.delivery = Delivery::latest});
  const auto position = [&] { return poses.next()->as<Pose>().position; };
  const Path path = bus.client<Trip, Path>("plan").call({position(), goal}, 10s);

  auto target = bus.publisher<Point>("target", {.exclusive = true});
  for (const Point& next : path.items()) {
    target.publish(next);
    Point here = position();
    while (std::hypot(next.x - here.x, next.y - here.y) > 0.1) here = position();
    std::cout << "reached " << next.x << ", " << next.y << '\n' << std::flush;
  }
}

}  // namespace robot
