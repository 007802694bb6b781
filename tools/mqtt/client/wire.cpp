#include "mqtt/client/wire.hpp"

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace latchbus::mqtt {
namespace {

constexpr const char* kTopicProperty = "latchbus-topic";

/// Takes over text that libmosquitto allocated.
std::string adopt(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return text != nullptr ? text : "";
}

}  // namespace

Limits read_limits(const mosquitto_property* properties) {
  const auto allows = [&](int kind) {
    std::uint8_t answer = 1;
    mosquitto_property_read_byte(properties, kind, &answer, false);
    return answer != 0;
  };
  auto packet_bytes = static_cast<std::uint32_t>(Limits{}.packet_bytes);
  auto in_flight = static_cast<std::uint16_t>(Limits{}.in_flight);
  mosquitto_property_read_int32(properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, &packet_bytes, false);
  mosquitto_property_read_int16(properties, MQTT_PROP_RECEIVE_MAXIMUM, &in_flight, false);
  std::uint32_t session_seconds = Limits{}.session_seconds;
  mosquitto_property_read_int32(properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, &session_seconds,
                                false);
  return {.packet_bytes = std::min<std::size_t>(packet_bytes, Limits{}.packet_bytes),
          .in_flight = in_flight,
          .session_seconds = session_seconds,
          .acknowledges = allows(MQTT_PROP_MAXIMUM_QOS),
          .retains = allows(MQTT_PROP_RETAIN_AVAILABLE),
          .wildcards = allows(MQTT_PROP_WILDCARD_SUB_AVAILABLE),
          .numbers_subscriptions = allows(MQTT_PROP_SUBSCRIPTION_ID_AVAILABLE)};
}

Packet read_packet(const mosquitto_message& message, const mosquitto_property* properties) {
  Packet packet{.topic = message.topic, .retain = message.retain};
  if (message.payloadlen > 0) {
    packet.payload.assign(static_cast<const char*>(message.payload),
                          static_cast<std::size_t>(message.payloadlen));
  }
  for (const auto* each = properties; each != nullptr; each = mosquitto_property_next(each)) {
    const int kind = mosquitto_property_identifier(each);
    char* name = nullptr;
    char* text = nullptr;
    if (kind == MQTT_PROP_USER_PROPERTY) {
      mosquitto_property_read_string_pair(each, kind, &name, &text, false);
      packet.properties.emplace_back(adopt(name), adopt(text));
    } else if (kind == MQTT_PROP_SUBSCRIPTION_IDENTIFIER) {
      mosquitto_property_read_varint(each, kind, &packet.subscriptions.emplace_back(), false);
    } else if (kind == MQTT_PROP_CONTENT_TYPE) {
      mosquitto_property_read_string(each, kind, &text, false);
      packet.content_type = adopt(text);
    } else if (kind == MQTT_PROP_CORRELATION_DATA) {
      void* bytes = nullptr;
      std::uint16_t size = 0;
      mosquitto_property_read_binary(each, kind, &bytes, &size, false);
      if (bytes != nullptr) packet.correlation_data.assign(static_cast<char*>(bytes), size);
      std::free(bytes);
    }
  }
  const std::string* topic = packet.property(kTopicProperty);
  const auto undotted = [](char letter) { return letter == '.' ? '/' : letter; };
  if (topic != nullptr && std::ranges::equal(*topic, packet.topic, {}, undotted)) {
    packet.topic = *topic;
  }
  return packet;
}

void protect_topic(Packet& packet) {
  if (packet.topic.find('.') == std::string::npos) return;
  packet.properties.emplace_back(kTopicProperty, packet.topic);
}

std::size_t size_on_wire(const Packet& packet) {
  const auto with_length = [](std::size_t size) {
    std::size_t digits = 1;
    for (std::size_t rest = size >> 7; rest != 0; rest >>= 7) ++digits;
    return digits + size;
  };
  const auto optional = [](const std::string& text) { return text.empty() ? 0 : 3 + text.size(); };
  std::size_t properties = optional(packet.content_type) + optional(packet.correlation_data);
  for (const auto& [name, value] : packet.properties) properties += 5 + name.size() + value.size();
  return 1 + with_length(4 + packet.topic.size() + with_length(properties) + packet.payload.size());
}

PropertyList::~PropertyList() { mosquitto_property_free_all(&first); }

int PropertyList::add_those_of(const Packet& packet) {
  for (const auto& [name, value] : packet.properties) {
    if (value.size() > UINT16_MAX) return MOSQ_ERR_OVERSIZE_PACKET;
    const int result = mosquitto_property_add_string_pair(&first, MQTT_PROP_USER_PROPERTY,
                                                          name.c_str(), value.c_str());
    if (result != MOSQ_ERR_SUCCESS) return result;
  }
  if (!packet.content_type.empty()) {
    mosquitto_property_add_string(&first, MQTT_PROP_CONTENT_TYPE, packet.content_type.c_str());
  }
  if (packet.correlation_data.empty()) return MOSQ_ERR_SUCCESS;
  return mosquitto_property_add_binary(&first, MQTT_PROP_CORRELATION_DATA,
                                       packet.correlation_data.data(),
                                       static_cast<std::uint16_t>(packet.correlation_data.size()));
}

}  // namespace latchbus::mqtt
