// An MQTT PUBLISH, in either direction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/text.hpp"

namespace latchbus::mqtt {

struct Packet {
  std::string topic;
  std::string payload{};
  bool retain = false;
  std::vector<std::pair<std::string, std::string>> properties{};  ///< User properties.
  std::string content_type{};
  std::string correlation_data{};
  /// The subscriptions that brought it, if they were numbered.
  std::vector<std::uint32_t> subscriptions{};

  /// The first user property of that name, or null.
  [[nodiscard]] const std::string* property(std::string_view name) const {
    for (const auto& [own_name, value] : properties) {
      if (own_name == name) return &value;
    }
    return nullptr;
  }
};

/// Marks what is not a value, so that no bridge takes it for one.
inline constexpr const char* kIndexProperty = "latchbus-index";
inline constexpr const char* kIndexFormat = "1";

/// A retained packet that carries `kIndexProperty`.
inline Packet index_packet(std::string topic, std::string payload) {
  return {std::move(topic), std::move(payload), true, {{kIndexProperty, kIndexFormat}}};
}

}  // namespace latchbus::mqtt
