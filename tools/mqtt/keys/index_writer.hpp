// Keeps the broker's copy of this bridge's index up to date, for the life of one connection, and
// gives it to bridges that cannot get it from the broker.
#pragma once

#include <cstddef>
#include <string>

#include "bridge/health.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/keys/index.hpp"
#include "mqtt/peers.hpp"

namespace latchbus::mqtt {

class IndexWriter {
 public:
  IndexWriter(const Options& options, Connection& connection, Peers& peers, Index& index,
              bridge::Health& health)
      : options_(options), connection_(connection), peers_(peers), index_(index), health_(health) {}

  void start() { enabled_ = !options_.out.empty(); }
  void give_up(const std::string& cause);
  [[nodiscard]] bool is_enabled() const { return enabled_; }
  /// Whether the broker has the index as it stands, or else keeps none.
  [[nodiscard]] bool is_written() const;

  void tick();
  /// Writes the index now, if it has changed.
  void flush();
  void handle(const Control& control);

 private:
  const Options& options_;
  Connection& connection_;
  Peers& peers_;
  Index& index_;
  bridge::Health& health_;

  bool enabled_ = false;
  bool root_is_due_ = true;  ///< To other bridges.
  std::size_t in_flight_ = 0;
  Clock::time_point flushed_at_;
};

}  // namespace latchbus::mqtt
