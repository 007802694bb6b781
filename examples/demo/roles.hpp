// A drone holds its height. Four processes take part, and this is all that they know of each other.
//
//            drone/state                        camera/frame
//    plant ---------------> controller    camera ------------> monitor, which hears every key
//          <---------------
//           drone/command
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include <latchbus/latchbus.hpp>

namespace demo {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

inline constexpr latchbus::Duration kControlPeriod = 1ms;

/// Written by `main`. The flight lasts for as long as this key exists.
inline constexpr const char* kTargetKey = "drone/target";
struct Target {
  double height_metres;
};

inline constexpr const char* kStateKey = "drone/state";
struct State {
  double height_metres;
  double climb_metres_per_second;
};

/// It carries the controller's whole memory too, so that a successor can carry on from it.
inline constexpr const char* kCommandKey = "drone/command";
struct Command {
  double thrust_newtons;
  double trim_newtons;  ///< The integral term, which in time comes to equal the drone's weight.
  std::uint64_t cycle;
};

/// 4 MiB. Every pixel holds the frame's sequence number, so that a torn frame would show.
inline constexpr const char* kFrameKey = "camera/frame";
struct Frame {
  std::array<std::uint32_t, std::size_t{1024} * 1024> pixels;
};

/// Empty values, of which only the time matters.
inline constexpr const char* kListeningKey = "events/monitor-listening";
inline constexpr const char* kRestartKey = "events/restarting-controller";

void run_plant(latchbus::Bus& bus);
void run_controller(latchbus::Bus& bus);
void run_camera(latchbus::Bus& bus);
void run_monitor(latchbus::Bus& bus);

}  // namespace demo
