// What a bridge carries, and all that it remembers from one connection to the next.
#pragma once

#include <poll.h>

#include <cstdint>
#include <list>
#include <vector>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "mqtt/envelope.hpp"
#include "mqtt/keys/index.hpp"
#include "mqtt/keys/mirror.hpp"
#include "mqtt/keys/stamp_table.hpp"
#include "mqtt/streams/receiver.hpp"
#include "mqtt/streams/sender.hpp"

namespace latchbus::mqtt {

class Routes {
 public:
  Routes(const Bus& bus, const Options& options, bridge::Health& health);

  /// Call when a connection is ready to send, and then `send` at every turn.
  void connected(Connection& connection, Peers& peers);
  /// Sends as much as the connection has room for. Returns false if it stopped with more to send.
  bool send(Connection& connection, Peers& peers);
  /// What to poll for more to send.
  void add_interests(const Connection& connection, std::vector<pollfd>& interests);

  Bus state;
  Envelopes envelopes;
  Index index;
  StreamSender::Counts counts;
  std::list<StreamSender> senders;
  StampTable stamps;
  Mirror mirror;
  StreamReceiver receiver;
  std::uint64_t rejected = 0;  ///< Messages from the broker that the bus could not take.

 private:
  bool send_streams(Connection& connection, Peers& peers);

  bridge::Health& health_;
  bool streams_first_ = false;
};

}  // namespace latchbus::mqtt
