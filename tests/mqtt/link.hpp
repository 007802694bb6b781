// Ports on loopback, and a link between two of them that a test can cut.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

namespace latchbus::test {

/// A free port, which stays ours while its server is down. Only one with SO_REUSEADDR can take it.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] int socket() const { return socket_; }
  [[nodiscard]] std::string url(const std::string& scheme = "mqtt") const {
    return scheme + "://127.0.0.1:" + std::to_string(number_);
  }

 private:
  int socket_;
  int number_ = 0;
};

/// Reads one of MQTT's variable byte integers, and moves `at` past it. Empty if it is cut short.
std::optional<std::size_t> read_length(const std::string& bytes, std::size_t& at);

/// Relays one connection at a time to a broker.
class Link {
 public:
  enum class State : std::uint8_t {
    whole,
    cut,     ///< Connections are closed.
    silent,  ///< Bytes vanish in both directions, and neither end is told.
    deaf,    ///< Only the broker's bytes vanish.
    choked,  ///< After the first 64 KiB, the broker's bytes wait unread.
    held,    ///< The client's bytes wait unread.
  };

  /// Sees each whole packet of the client, and may change it. Returns false to hang up instead.
  using Inspector = std::function<bool(std::string& packet)>;

  explicit Link(const Port& broker, Inspector inspector = {});

  [[nodiscard]] std::string url() const { return port_.url(); }
  /// Returns once it has taken effect.
  void set(State state);

 private:
  void relay(const std::stop_token& stop, int broker_port);

  Port port_;
  Inspector inspector_;
  std::atomic<State> wanted_ = State::whole;
  std::atomic<State> state_ = State::whole;
  std::jthread thread_;
};

}  // namespace latchbus::test
