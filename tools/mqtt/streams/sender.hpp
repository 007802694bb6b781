// Sends every message of one stream to the broker, and sees that each receiving bridge gets it.
//
// One *live* reader sends each message once, for all subscribers. A receiver that reports a gap
// gets a *replay* of its own until it has caught up. The stream keeps a message until the broker
// and each known receiver have it, because each of them has a durable there.
#pragma once

#include <poll.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include <latchbus/bus.hpp>

#include "bridge/health.hpp"
#include "mqtt/client/connection.hpp"
#include "mqtt/envelope.hpp"
#include "mqtt/peers.hpp"
#include "mqtt/streams/bookmark.hpp"
#include "mqtt/streams/remote_receiver.hpp"

namespace latchbus::mqtt {

class StreamSender {
 public:
  struct Counts {
    std::uint64_t streamed = 0;   ///< The broker acknowledged these.
    std::uint64_t replayed = 0;   ///< Sent again, for a receiver.
    std::uint64_t dropped = 0;    ///< Retention took these before everyone had them.
    std::uint64_t set_aside = 0;  ///< The broker would not take these.
  };

  StreamSender(Bus bus, const std::string& name, const Options& options, Envelopes& envelopes,
               bridge::Health& health, Counts& counts);
  StreamSender(const StreamSender&) = delete;
  StreamSender& operator=(const StreamSender&) = delete;

  /// The keys that the stream takes, or empty.
  [[nodiscard]] const std::string& pattern() const { return pattern_; }
  /// Messages that the broker or a known receiver has yet to confirm.
  [[nodiscard]] std::uint64_t backlog() const;

  /// Call when a connection is ready to send.
  void connected(Peers& peers);
  void handle(const Control& control, Peers& peers);
  void tick(Peers& peers);
  /// Sends one message, if one is ready. Returns whether it did any work.
  bool send_next(Connection& connection, Peers& peers);
  /// Readable when `send_next` has work. -1 while it waits for something else.
  int descriptor();
  /// Notes in the stream what the broker has acknowledged.
  void save_progress();

 private:
  [[nodiscard]] Offset broker_offset() const;
  [[nodiscard]] bool live_must_wait() const;
  [[nodiscard]] Position position_of(const Message& message) const;
  [[nodiscard]] std::optional<Position> position_at(Offset offset) const;
  Offset first_for_new_receivers();
  /// Those that have a durable, with its offset.
  [[nodiscard]] std::map<std::string, Offset> known_receivers() const;
  void forget_retired_receivers();

  void offer(const std::string& to, Peers& peers);
  void receive_ack(const Control& control, Peers& peers);
  void rewind_live();
  bool send_live(Connection& connection, Peers& peers);
  bool send_replay(RemoteReceiver& receiver, Connection& connection, Peers& peers);
  std::optional<Packet> packet_for(const Message& message,
                                   const std::vector<RemoteReceiver*>& receivers, bool live,
                                   Peers& peers);
  Offset end_of_transaction(const Message& message);
  void count_dropped(Offset after, Offset before);
  bool set_aside(const Message& message, const Refusal& refusal);

  Bus bus_;
  const Options& options_;
  Envelopes& envelopes_;
  bridge::Health& health_;
  Counts& counts_;
  Stream stream_;
  std::string pattern_;
  std::string durable_name_;
  std::uint64_t epoch_;
  Offset first_for_new_;
  Bookmark broker_bookmark_;

  std::optional<StreamReader> live_;
  Offset live_offset_ = 0;
  std::set<Offset> in_flight_;  ///< Live messages that the broker has yet to take.
  std::set<Offset> set_aside_;
  Offset dropped_up_to_ = 0;
  std::optional<Clock::time_point> retry_at_;
  Clock::time_point connected_at_;
  Clock::time_point offered_at_;
  Clock::time_point receivers_checked_at_;

  std::optional<StreamReader> ahead_;  ///< It has read as far as `transaction_end_`.
  Offset transaction_start_ = 0;
  Offset transaction_end_ = 0;

  std::map<std::string, RemoteReceiver> receivers_;
  /// Those that have a durable, and have not spoken since the bridge started. With their offsets.
  std::map<std::string, Offset> silent_receivers_;
};

}  // namespace latchbus::mqtt
