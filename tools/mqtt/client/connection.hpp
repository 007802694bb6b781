// One connection to a broker. It is never reopened: whatever was on its way out when it broke is
// worked out again from the bus, and so cannot arrive stale. What was on its way in stays in the
// broker's session.
//
// A message is acknowledged only after its handler has taken it. libmosquitto queues the PUBACK as
// soon as it reads the message, but in threaded mode it writes only when told to. So while a
// handler cannot take a message, the connection is *blocked*: it neither reads nor writes.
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
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <latchbus/types.hpp>

#include "mqtt/client/packet.hpp"
#include "mqtt/client/quarantine.hpp"
#include "mqtt/client/wire.hpp"
#include "mqtt/options.hpp"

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

struct OldProtocol : Rejection {
  OldProtocol()
      : Rejection("the broker speaks only MQTT 3.1.1 or older, and the bridge needs MQTT 5") {}
};

/// Why a request failed. It is false if the request succeeded.
struct Refusal {
  std::string cause{};
  bool may_pass = false;  ///< The cause is the broker's state, and not the request.

  explicit operator bool() const { return !cause.empty(); }
};

struct Subscription {
  std::string filter;
  std::uint32_t number = 0;  ///< Comes back with each message. 0 gives none.
};

class Connection {
 public:
  using Done = std::function<void(const Refusal&)>;

  Connection(Options options, Broker broker, Quarantine& quarantine);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Resolves the host and opens the socket, which may take minutes. Any one thread may call it.
  void dial();

  std::function<void(bool session_present)> on_established;
  /// Returns false to block the connection, and is then given the same packet again.
  std::function<bool(const Packet&)> on_packet;

  /// Reads and writes what it can, and runs handlers. Throws `LinkError`.
  void service();
  /// Writes what has been asked for since. Throws `LinkError`.
  void flush();
  [[nodiscard]] pollfd interest() const;
  /// Whether `service` has work that `interest` would not show.
  [[nodiscard]] bool has_backlog() const {
    return !blocked_ && (!events_.empty() || more_to_read_);
  }
  [[nodiscard]] bool is_blocked() const { return blocked_; }
  /// By the last `service`.
  [[nodiscard]] std::size_t packets_read() const { return packets_read_; }

  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// Whether another publish would go out at once, within the broker's limit and our own.
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool is_idle() const;
  /// Whether it ended in a way that points at a message, and not at the broker or the link.
  [[nodiscard]] bool has_suspects() const { return has_answered_ && !in_flight_.empty(); }

  /// At QoS 1 where the broker takes it.
  void publish(Packet packet, Done done = [](const Refusal&) {});
  /// At QoS 0, and soon expired, so that it fills no absent client's session. It may be lost.
  void notify(const Packet& packet);
  /// Of subscriptions and round trips, only those since the last `subscribe` are heard of. An
  /// overloaded Mosquitto drops answers too, so they may never be.
  ///
  /// At QoS 1, with No Local and Retain As Published.
  void subscribe(const std::vector<Subscription>& subscriptions, Done done);
  void unsubscribe(const std::vector<std::string>& filters);
  /// Asks for an answer that follows all the broker has sent so far. If it is repeated, the first
  /// answer counts.
  void round_trip(std::function<void()> answered);
  void disconnect();

 private:
  struct Callbacks;
  struct Request {
    Packet packet;
    std::size_t bytes;
    Done done;
    int id = 0;
  };

  void set_up_tls();
  static void note_tls_fault(mosquitto* client, void* self, int level, const char* line);
  [[noreturn]] static void throw_refusal(int reason);
  void check(int result);
  void suspect_those_in_flight();

  void run_events();
  void write();
  void ping_while_blocked();
  void send_waiting();
  void refuse(const Done& done, Refusal refusal);
  void complete(int id, const Refusal& refusal);

  Options options_;
  Broker broker_;
  Quarantine& quarantine_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
  Limits limits_;
  bool established_ = false;
  bool more_to_read_ = false;
  std::size_t packets_read_ = 0;
  bool blocked_ = false;
  bool between_packets_ = true;  ///< No packet is half written.
  Clock::time_point pinged_at_;
  /// libmosquitto's callbacks only queue these, since no exception may cross its frames.
  std::deque<std::function<void()>> events_;

  std::deque<Request> waiting_;  ///< Behind a suspect, which travels alone.
  std::deque<Request> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  bool has_answered_ = false;        ///< The broker has answered a publish.
  Clock::time_point waiting_since_;  ///< For the oldest request, or for the CONNACK.

  std::set<int> subscription_ids_;
  Refusal subscription_refusal_;
  Done subscribed_;
  std::vector<int> round_trip_ids_;
  std::function<void()> round_trip_answered_;
  std::string tls_fault_;
  int disconnect_reason_ = 0;
};

}  // namespace latchbus::mqtt
