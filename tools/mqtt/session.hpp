// The life of one established connection. It finds out what the broker allows, catches up, and
// passes each packet to the part that it is for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bridge/health.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/client/fetcher.hpp"
#include "mqtt/keys/index_writer.hpp"
#include "mqtt/keys/synchroniser.hpp"
#include "mqtt/peers.hpp"
#include "mqtt/routes.hpp"

namespace latchbus::mqtt {

class Session {
 public:
  Session(const Options& options, Connection& connection, Routes& routes, bridge::Health& health);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { routes_.mirror.abandon_in_flight(); }

  /// Returns false if the bus has no room for the packet.
  bool receive(const Packet& packet);
  /// Does what is due, and sends. Returns false if it stopped with more to send.
  bool tick();
  /// Something else has been sending, so this connection goes back to where the broker has got to.
  void resume_sending() { is_sending_ = false; }
  /// Tidies up before a planned disconnection.
  void leave();

  [[nodiscard]] bool is_sending() const { return is_sending_; }
  /// False once the broker has refused control messages.
  [[nodiscard]] bool may_have_peers() const { return may_have_peers_; }
  [[nodiscard]] const Synchroniser& synchroniser() const { return synchroniser_; }
  [[nodiscard]] bool is_index_written() const { return index_writer_.is_written(); }

 private:
  void name_limits();
  void end_old_subscriptions();
  void start(const Refusal& control_refusal, const Refusal& mark_refusal);
  void receive_index(const Packet& packet);
  Written receive_value(const Packet& packet);
  [[nodiscard]] bool is_copy(const Packet& packet, Hash hash) const;

  const Options& options_;
  Connection& connection_;
  Routes& routes_;
  bridge::Health& health_;
  Fetcher fetcher_;
  Peers peers_;
  IndexWriter index_writer_;
  Synchroniser synchroniser_;
  bool is_sending_ = false;
  bool may_have_peers_ = true;
  std::optional<Clock::time_point> reconnect_at_;

  /// The last message of a stock client, and the subscriptions by which it has come.
  Hash last_message_ = 0;
  std::vector<std::uint32_t> last_subscriptions_;
};

}  // namespace latchbus::mqtt
