// The demo's script: start the four roles, kill the controller in mid-flight, and start another.
// Read roles.hpp first.
#include <unistd.h>

#include <cstdio>
#include <stdexcept>
#include <string>

#include "process.hpp"
#include "roles.hpp"

namespace demo {
namespace {

void fly(const std::string& bus_name) {
  latchbus::Bus bus = latchbus::Bus::open(bus_name);
  bus.publisher<Target>(kTargetKey).publish({.height_metres = 1.0});

  Process monitor("monitor", run_monitor, bus_name);
  monitor.await_write(bus, kListeningKey);
  Process plant("plant", run_plant, bus_name);
  plant.await_write(bus, kStateKey);
  Process controller("controller", run_controller, bus_name);
  controller.await_write(bus, kCommandKey);
  Process camera("camera", run_camera, bus_name);
  camera.await_write(bus, kFrameKey);
  std::printf(
      "A drone climbs to 1 m: plant (pid %d), controller (%d), camera (%d), monitor (%d).\n",
      plant.pid(), controller.pid(), camera.pid(), monitor.pid());
  pause_for(2s);

  std::printf("Killing the controller with SIGKILL. The motors stop.\n");
  controller.kill();
  pause_for(300ms);  // Long enough for the fall to show.

  std::printf("Starting another controller, from the last values on the bus.\n");
  bus.put(kRestartKey, "");
  Process successor("controller", run_controller, bus_name);
  successor.await_write(bus, kCommandKey);
  pause_for(1700ms);

  bus.erase(kTargetKey);
  for (Process* each : {&plant, &successor, &camera, &monitor}) each->join();

  const latchbus::CheckReport report = bus.check();
  if (!report.ok()) throw std::runtime_error("the bus is damaged: " + report.damage.front());
  std::printf("The bus grew to %zu MiB, and passes its check.\n", report.stats.file_bytes >> 20);
}

}  // namespace
}  // namespace demo

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // So that the story is told as it happens, even piped.
  demo::defer_signals();

  const std::string bus_name = "demo-" + std::to_string(getpid());
  int status = 0;
  try {
    demo::fly(bus_name);
  } catch (const demo::Interrupted& interrupted) {
    status = 128 + interrupted.signal;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    status = 1;
  }
  latchbus::Bus::remove(bus_name);
  return status;
}
