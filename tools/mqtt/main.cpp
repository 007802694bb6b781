// latchbus-mqtt: joins a bus to an MQTT 5 broker. docs/bridges.md is the manual.
#include <cstdio>
#include <cstdlib>

#include "bridge/program.hpp"
#include "mqtt/bridge.hpp"
#include "mqtt/options.hpp"

int main(int count, char** words) {
  using namespace latchbus;
  const int status = bridge::run_program([&] {
    const auto options = mqtt::parse_options({words, static_cast<std::size_t>(count)});
    if (!options) return;
    mqtt::Bridge(*options).run();
  });
  // A thread may still be dialling, and OpenSSL's exit handlers would pull its state from under it.
  std::fflush(nullptr);
  std::_Exit(status);
}
