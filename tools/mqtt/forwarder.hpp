// Sends every message of some streams, through a durable on each. A message is acknowledged to its
// durable only once the broker has acknowledged it, so delivery is at least once.
#pragma once

#include <poll.h>

#include <cstdint>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "bridge/health.hpp"
#include "connection.hpp"
#include "envelope.hpp"
#include "options.hpp"

namespace latchbus::mqtt {

class Forwarder {
 public:
  Forwarder(Bus bus, const Options& options, Envelopes& envelopes, bridge::Health& health);

  /// The keys that the streams take.
  [[nodiscard]] const std::vector<std::string>& patterns() const { return patterns_; }
  [[nodiscard]] std::uint64_t forwarded() const { return forwarded_; }

  void connected(const Limits& limits);
  /// Sends as much as the connection has room for.
  void send(Connection& connection);
  void add_interests(std::vector<pollfd>& interests);

 private:
  struct Source {
    std::string stream;
    Durable durable;
  };

  void send_one(Connection& connection, const std::string& stream, const Message& message);

  const Options& options_;
  Envelopes& envelopes_;
  bridge::Health& health_;
  std::vector<Source> sources_;
  std::vector<std::string> patterns_;
  std::size_t next_source_ = 0;
  bool paused_ = false;
  std::uint64_t forwarded_ = 0;
};

}  // namespace latchbus::mqtt
