// A second connection, which only sends, for as long as a full bus blocks the first.
//
// Without it the bridge would stop sending too. That could keep the bus full for ever: the program
// that should drain the incoming stream may be waiting for room in an outgoing one.
#pragma once

#include <optional>
#include <vector>

#include "mqtt/client/dial.hpp"
#include "mqtt/peers.hpp"
#include "mqtt/routes.hpp"

namespace latchbus::mqtt {

class Bypass {
 public:
  Bypass(const Options& options, const Broker& broker, Quarantine& quarantine, Routes& routes,
         bool has_peers);
  Bypass(const Bypass&) = delete;
  Bypass& operator=(const Bypass&) = delete;
  ~Bypass() { routes_.mirror.abandon_in_flight(); }

  /// Does what it can, and adds what to poll. Throws `LinkError`.
  void turn(std::vector<pollfd>& interests);

 private:
  void open(Connection& connection);

  const Options& options_;
  Routes& routes_;
  bool has_peers_;
  Dial dial_;
  std::optional<Peers> peers_;
  bool is_sending_ = false;
};

}  // namespace latchbus::mqtt
