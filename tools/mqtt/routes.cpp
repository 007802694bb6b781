#include "mqtt/routes.hpp"

#include "bridge/state_bus.hpp"

namespace latchbus::mqtt {
namespace {

/// A stream's messages may all be passed over, and then the connection never fills.
constexpr int kStreamStepsATurn = 4096;

std::vector<std::string> patterns_of(const std::list<StreamSender>& senders) {
  std::vector<std::string> patterns;
  for (const StreamSender& sender : senders) {
    if (!sender.pattern().empty()) patterns.push_back(sender.pattern());
  }
  return patterns;
}

}  // namespace

Routes::Routes(const Bus& bus, const Options& options, bridge::Health& health)
    : state(bridge::open_state_bus(bus, "mqtt2")),
      envelopes(bus, options),
      index(options),
      senders([&] {
        std::list<StreamSender> all;
        for (const std::string& name : options.streams) {
          all.emplace_back(bus, name, options, envelopes, health, counts);
        }
        return all;
      }()),
      stamps(bus, state, options.id),
      mirror(bus, options, patterns_of(senders), envelopes, index, stamps, health),
      receiver(bus, state, options, envelopes, mirror, health),
      health_(health) {}

void Routes::connected(Connection& connection, Peers& peers) {
  if (!connection.limits().acknowledges && !senders.empty()) {
    health_.limit("streams are kept back: the broker takes only QoS 0, and acknowledges nothing");
  }
  for (StreamSender& sender : senders) sender.connected(peers);
}

bool Routes::send(Connection& connection, Peers& peers) {
  // Each goes first in turn, or one that is always busy would shut out the other.
  streams_first_ = !streams_first_;
  if (!streams_first_) mirror.send(connection);
  const bool finished = !connection.limits().acknowledges || send_streams(connection, peers);
  if (streams_first_) mirror.send(connection);
  return finished;
}

bool Routes::send_streams(Connection& connection, Peers& peers) {
  if (senders.empty()) return true;
  senders.splice(senders.end(), senders, senders.begin());  // These take turns to be first too.
  for (StreamSender& sender : senders) sender.tick(peers);
  for (int step = 0; step < kStreamStepsATurn; ++step) {
    bool worked = false;
    for (StreamSender& sender : senders) worked |= sender.send_next(connection, peers);
    if (!worked) return true;
  }
  return false;
}

void Routes::add_interests(const Connection& connection, std::vector<pollfd>& interests) {
  if (!connection.has_room()) return;
  interests.push_back({mirror.descriptor(), POLLIN, 0});
  if (!connection.limits().acknowledges) return;
  for (StreamSender& sender : senders) interests.push_back({sender.descriptor(), POLLIN, 0});
}

}  // namespace latchbus::mqtt
