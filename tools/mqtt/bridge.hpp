// The bridge's one loop: it dials, serves a connection until that ends, and backs off.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string_view>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "bridge/program.hpp"
#include "connection.hpp"
#include "envelope.hpp"
#include "forwarder.hpp"
#include "index.hpp"
#include "mirror.hpp"
#include "options.hpp"
#include "stamp_table.hpp"
#include "synchroniser.hpp"

namespace latchbus::mqtt {

class Bridge {
 public:
  explicit Bridge(const Options& options);

  /// Returns after a signal. Throws if the bus fails, or if the broker rejects the bridge before it
  /// has ever let it in: that is a mistake in the set-up, where a later rejection may pass.
  void run();

 private:
  void connect_and_serve();
  std::shared_ptr<Connection> dial();
  void serve(Connection& connection);
  void turn(Connection& connection);
  void leave(Connection& connection);
  void idle(Duration time);
  void report(std::string_view state);
  [[nodiscard]] tools::JsonObject figures() const;

  const Options& options_;
  Bus bus_;
  bridge::Health health_;
  Envelopes envelopes_;
  Index index_;
  Forwarder forwarder_;
  StampTable stamps_;
  Mirror mirror_;
  std::optional<Synchroniser> synchroniser_;  ///< While a connection is established.

  std::uint64_t connections_ = 0;
  bool streams_first_ = false;
  Duration back_off_;
  std::minstd_rand random_{std::random_device()()};
  std::string_view reported_state_;
  Clock::time_point reported_at_;
};

}  // namespace latchbus::mqtt
