// Between libmosquitto's structures and ours.
#pragma once

#include <cstddef>

#include "mqtt/client/packet.hpp"

struct mosquitto_message;
struct mqtt5__property;

namespace latchbus::mqtt {

/// What the broker stated on connecting. The defaults are MQTT 5's.
struct Limits {
  std::size_t packet_bytes = 268'435'455;
  std::size_t in_flight = 65'535;
  std::uint32_t session_seconds = UINT32_MAX;  ///< If it is not what the client asked for.
  bool acknowledges = true;                    ///< It takes QoS 1.
  bool retains = true;
  bool wildcards = true;
  bool numbers_subscriptions = true;
};

Limits read_limits(const mqtt5__property* properties);
Packet read_packet(const mosquitto_message& message, const mqtt5__property* properties);

/// RabbitMQ delivers `a.b` as `a/b`. This adds what `read_packet` needs to undo that.
void protect_topic(Packet& packet);

/// A PUBLISH's whole size at QoS 1. libmosquitto's own check is a few bytes short, and a broker
/// closes the connection of whoever passes its limit.
std::size_t size_on_wire(const Packet& packet);

struct PropertyList {
  PropertyList() = default;
  PropertyList(const PropertyList&) = delete;
  PropertyList& operator=(const PropertyList&) = delete;
  ~PropertyList();

  /// Returns libmosquitto's result.
  int add_those_of(const Packet& packet);

  mqtt5__property* first = nullptr;
};

}  // namespace latchbus::mqtt
