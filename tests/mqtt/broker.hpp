// A Mosquitto of the test's own on loopback, and a stock client of it.
#pragma once

#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "bridge/service.hpp"
#include "mqtt/link.hpp"

struct mosquitto;

namespace latchbus::test {

class Broker {
 public:
  /// With Mosquitto's defaults, but for anonymous logins and these lines of mosquitto.conf.
  explicit Broker(const std::string& settings = "") { start(settings); }

  void start(const std::string& settings = "");
  /// With SIGTERM, on which it saves its messages if its settings say so.
  void stop();

  [[nodiscard]] const Port& port() const { return port_; }
  [[nodiscard]] std::string url() const { return port_.url(); }
  Child& child() { return service_->child(); }
  [[nodiscard]] std::string log() const { return service_->output(); }
  /// One of Mosquitto's own command-line clients.
  [[nodiscard]] Arguments command(const std::string& program) const;

 private:
  ScratchDirectory directory_;
  Port port_;
  std::optional<Service> service_;
};

using Properties = std::map<std::string, std::string>;

struct Heard {
  std::string topic;
  std::string payload;
  bool retain = false;
  Properties properties;

  friend std::ostream& operator<<(std::ostream& stream, const Heard& heard) {
    return stream << heard.topic << '=' << heard.payload.substr(0, 100);
  }
};

class Client {
 public:
  /// Returns once it has subscribed to `filter`, if one is given.
  explicit Client(const Broker& broker, const std::string& filter = "", const char* id = nullptr);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Each returns once the broker has acknowledged it.
  void publish(const std::string& topic, const std::string& payload, bool retain = false,
               const Properties& properties = {});
  /// With the Content Type that says so.
  void publish_bytes(const std::string& topic, const std::string& payload);
  void retain(const std::string& topic, const std::string& payload) {
    publish(topic, payload, true);
  }

  /// All that it has heard, up to what the broker had for it on this call.
  std::vector<Heard> heard();
  /// The same, as "TOPIC=PAYLOAD".
  std::vector<std::string> lines();

 private:
  void await_answer();

  mosquitto* client_;
  bool answered_ = false;
  std::vector<Heard> heard_;
};

/// What the broker retains under `filter`, as "TOPIC=PAYLOAD", sorted.
std::vector<std::string> retained(const Broker& broker, const std::string& filter);

}  // namespace latchbus::test
