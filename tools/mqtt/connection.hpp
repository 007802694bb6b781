// One connection to a broker, with a clean session. It is never reopened: whatever was in flight
// when it broke is worked out again from the bus, and so cannot arrive stale.
//
// No call but `dial` waits. Handlers run only inside `service`, in the order of the broker's
// packets, and may call anything here.
#pragma once

#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <latchbus/types.hpp>

#include "options.hpp"
#include "packet.hpp"

struct mosquitto;

namespace latchbus::mqtt {

/// The connection is over.
struct LinkError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// It is over for a reason that waiting is unlikely to cure, such as a login or a certificate.
struct Rejection : LinkError {
  using LinkError::LinkError;
};

/// What the broker stated on connecting. The defaults are MQTT 5's.
struct Limits {
  std::size_t packet_bytes = 268'435'455;
  std::size_t in_flight = 65'535;
  bool acknowledges = true;  ///< It takes QoS 1.
  bool retains = true;
  bool wildcards = true;
  bool numbers_subscriptions = true;
};

class Connection {
 public:
  /// Hears how a request ended: with the reason why it was refused, or else with empty text.
  using Done = std::function<void(const std::string& refusal)>;

  explicit Connection(Options options);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Resolves the host and opens the socket, which may take minutes. Any one thread may call it.
  void dial();

  std::function<void()> on_established;
  std::function<void(Packet&)> on_packet;

  /// Reads and writes what it can, and runs handlers. Throws `LinkError`.
  void service();
  [[nodiscard]] pollfd interest() const;
  /// Whether `service` has work that `interest` would not show.
  [[nodiscard]] bool has_backlog() const { return !events_.empty() || more_to_read_; }

  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// Whether another publish would go out at once, within the broker's limit and our own.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool is_idle() const { return requests_.empty() && events_.empty(); }

  /// At QoS 1 where the broker takes it.
  void publish(const Packet& packet, Done done);
  /// Of subscriptions and round trips, only those since the last `subscribe` are heard of. An
  /// overloaded Mosquitto drops answers too, so they may never be.
  ///
  /// At QoS 0, with No Local and Retain As Published. A `number` of 0 gives none.
  void subscribe(const std::vector<std::string>& filters, std::uint32_t number, Done done);
  void unsubscribe(const std::vector<std::string>& filters);
  /// Asks for an answer that follows all the broker has sent so far. If it is repeated, the first
  /// answer counts.
  void round_trip(std::function<void()> answered);
  void disconnect();

 private:
  struct Callbacks;
  struct Request {
    int id;
    std::size_t bytes;
    Done done;
  };

  void set_up_tls();
  bool refuse(int result, const Done& done);
  void complete(int id, const std::string& refusal);
  void run_events();
  void check(int result);

  Options options_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
  Limits limits_;
  bool established_ = false;
  bool more_to_read_ = false;
  /// libmosquitto's callbacks only queue these, since no exception may cross its frames.
  std::deque<std::function<void()>> events_;
  std::deque<Request> requests_;
  std::size_t bytes_in_flight_ = 0;
  Clock::time_point waiting_since_;  ///< For the oldest request, or for the CONNACK.
  int subscription_id_ = 0;
  Done subscribed_;
  std::vector<int> round_trip_ids_;
  std::function<void()> round_trip_answered_;
  std::string tls_fault_;
  int disconnect_reason_ = 0;
};

}  // namespace latchbus::mqtt
