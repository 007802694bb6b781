// One program for all the C++ nodes. Its first argument says which one this process is.
#include <csignal>
#include <exception>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string>

#include "robot.hpp"

namespace robot {
namespace {

std::optional<Point> parse_point(const std::string& x, const std::string& y) {
  std::istringstream text(x + ' ' + y);
  Point point{};
  if (text >> point.x >> point.y && text.eof()) return point;
  return std::nullopt;
}

}  // namespace

void run_until_signal(Executor& loop) {
  static Executor* running = nullptr;
  running = &loop;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { running->stop(); });
  // The handler must not outlast the loop, even if a node throws.
  struct Restore {
    ~Restore() {
      for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
    }
  } restore;
  loop.run();
}

}  // namespace robot

int main(int argc, char** argv) {
  using namespace robot;
  const std::map<std::string, void (*)(Bus&)> nodes = {{"imu", imu},
                                                       {"lidar", lidar},
                                                       {"controller", controller},
                                                       {"planner", planner},
                                                       {"supervisor", supervisor}};
  const std::string name = argc > 1 ? argv[1] : "";
  const auto goal = argc == 4 && name == "go" ? parse_point(argv[2], argv[3]) : std::nullopt;
  if (!goal && (argc != 2 || !nodes.contains(name))) {
    std::cerr << "usage: robot imu | lidar | controller | planner | supervisor | go X Y\n";
    return 2;
  }

  try {
    Bus bus = Bus::open("rover", {.node = name});
    if (goal) {
      go(bus, *goal);
    } else {
      nodes.at(name)(bus);
    }
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
    return 1;
  }
}
