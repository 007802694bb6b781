// A broker, bridges and bare clients, all of the run's own.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "support/scratch.hpp"
#include "support/server.hpp"

struct mosquitto;

namespace bench::mqtt {

class Broker {
 public:
  /// With Mosquitto's default limits, and these further lines of mosquitto.conf.
  explicit Broker(const std::string& settings);

  [[nodiscard]] int port() const { return port_; }

 private:
  Scratch scratch_;
  int port_;
  std::optional<Server> server_;
};

/// A bus, and a latchbus-mqtt with default options.
class Site {
 public:
  Site(const Broker& broker, std::string id, std::vector<std::string> routes,
       const std::filesystem::path& store_dir = {});

  /// Returns once the bridge is connected and has nothing left to send.
  void start();
  void kill();
  /// Whether its health key has this text.
  [[nodiscard]] bool reports(std::string_view text) const;

  latchbus::Bus* operator->() { return &bus_; }

 private:
  Scratch scratch_;
  latchbus::Bus bus_;
  std::string id_;
  std::vector<std::string> command_;
  std::optional<Server> server_;
};

/// It uses QoS 1 both ways, as the bridge does, but no properties.
class Client {
 public:
  Client(const Broker& broker, const std::string& filter);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// First waits, if the broker's window is full.
  void publish(const std::string& topic, std::string_view payload, bool retain = true);
  void await_acknowledgements();
  /// Fails the row if they do not come, or if one has another payload.
  void receive(std::size_t count, std::string_view payload);

 private:
  void step();

  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
  std::size_t unanswered_ = 0;
  std::size_t received_ = 0;
  std::string_view expected_;
  bool all_as_expected_ = true;
};

}  // namespace bench::mqtt
