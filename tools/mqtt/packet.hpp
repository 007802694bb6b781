// An MQTT PUBLISH, in either direction.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

}  // namespace latchbus::mqtt
