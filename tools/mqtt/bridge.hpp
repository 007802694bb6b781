// The bridge's one loop: it dials a broker, serves the connection until that ends, and backs off.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "mqtt/bypass.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/client/quarantine.hpp"
#include "mqtt/options.hpp"
#include "mqtt/routes.hpp"
#include "mqtt/session.hpp"

namespace latchbus::mqtt {

class Bridge {
 public:
  explicit Bridge(const Options& options);

  /// Returns after a signal. Throws if the bus fails, or if every broker rejects the bridge before
  /// any has let it in: that is a mistake in the set-up, where a later rejection may pass.
  void run();

 private:
  [[nodiscard]] const Broker& broker() const { return options_.brokers[broker_]; }
  void connect_and_serve();
  void serve(Connection& connection);
  void turn(Connection& connection);
  void send_by_bypass(std::vector<pollfd>& interests);
  void leave(Connection& connection);
  void end_session();
  void back_off();
  void idle(Duration time);
  void report(std::string_view state);
  [[nodiscard]] tools::JsonObject figures() const;

  const Options& options_;
  Bus bus_;
  bridge::Health health_;
  Routes routes_;
  Quarantine quarantine_;
  std::optional<Session> session_;  ///< While a connection is established.
  std::optional<Bypass> bypass_;
  Clock::time_point bypass_due_;

  std::size_t broker_ = 0;
  std::size_t rejections_ = 0;  ///< In a row.
  std::uint64_t connections_ = 0;
  std::uint64_t sessions_lost_ = 0;
  Duration back_off_;
  std::minstd_rand random_{std::random_device()()};
  std::string_view reported_state_;
  Clock::time_point reported_at_;
};

}  // namespace latchbus::mqtt
