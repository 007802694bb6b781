// Three RabbitMQ nodes of the test's own, with the MQTT plugin. All that they open is on loopback.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "bridge/service.hpp"
#include "mqtt/link.hpp"

namespace latchbus::test {

class RabbitCluster {
 public:
  static constexpr std::size_t kNodes = 3;

  /// `prefix` is where conda-forge's rabbitmq-server is installed. Returns once all have joined.
  explicit RabbitCluster(std::filesystem::path prefix);

  /// Returns once the node takes MQTT connections.
  void start(std::size_t node);
  void kill(std::size_t node) { nodes_.at(node).service.reset(); }

  [[nodiscard]] std::string url(std::size_t node) const {
    return nodes_.at(node % kNodes).mqtt.url();
  }

 private:
  struct Node {
    Port mqtt;
    Port distribution;
    std::optional<Service> service;
  };

  void configure(std::size_t node) const;

  std::filesystem::path prefix_;
  ScratchDirectory directory_;
  Port epmd_port_;
  std::optional<Service> epmd_;
  std::array<Node, kNodes> nodes_;
};

}  // namespace latchbus::test
