// What a stream's sender knows of one receiving bridge: what it has been sent, what it has
// confirmed, and when to ask it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/stream.hpp>

#include "mqtt/peers.hpp"
#include "mqtt/streams/bookmark.hpp"
#include "mqtt/streams/position.hpp"

namespace latchbus::mqtt {

class RemoteReceiver {
 public:
  RemoteReceiver(std::string id, std::string stream, Bookmark bookmark);

  /// Sends it on from `start`. `reported` is the position that it last gave.
  void restart(const Position& reported, const Position& start, Peers& peers);
  /// Notes an acknowledgement whose position is of this epoch.
  void confirm(Offset offset, Offset synced);

  /// The stream has been read as far as `position` for it. Whatever was jumped over is lost.
  void pass(const Position& position, Peers& peers);
  /// Call after `pass`, for a message that it takes: one that is about to be sent, or else lost.
  void add_to(Packet& packet);
  /// `transaction_end` is 0 unless more of the message's transaction follows.
  void lose(Offset transaction_end, Peers& peers) {
    send_heartbeat(sent_, read_, 1, peers, transaction_end);
  }

  /// Moves its bookmark, and sends a heartbeat if one is due.
  void tick(Peers& peers);
  void hasten_heartbeat();

  /// Whether its window has room for another message.
  [[nodiscard]] bool has_room() const;
  /// Whether the others should wait for it. They do so only for a moment.
  [[nodiscard]] bool is_worth_waiting_for() const;

  [[nodiscard]] bool takes(const std::string& topic) const {
    return bridge::any_matches(filters, topic);
  }
  [[nodiscard]] Offset read_offset() const { return read_.offset; }
  [[nodiscard]] Offset bookmark() const { return bookmark_.offset(); }
  [[nodiscard]] std::uint64_t round() const { return round_; }
  /// Whether it has answered in this epoch since the last restart.
  [[nodiscard]] bool has_started() const { return has_started_; }

  std::vector<std::string> filters;
  /// While it is behind the live messages, and gets its own.
  std::optional<StreamReader> replay;

 private:
  void send_heartbeat(const Position& from, const Position& to, std::uint64_t lost, Peers& peers,
                      Offset transaction_end = 0);

  std::string id_;
  std::string stream_;
  Bookmark bookmark_;
  Position read_;
  Position sent_;  ///< Where it will be once it has all that it was sent.
  Offset start_ = 0;
  Offset confirmed_ = 0;
  Offset synced_ = 0;
  bool has_started_ = false;
  /// Counts restarts. A request to go back names it, so that one gap causes one replay.
  std::uint64_t round_ = 0;
  Duration heartbeat_delay_;
  Clock::time_point quiet_since_;
  std::optional<Clock::time_point> full_since_;
};

}  // namespace latchbus::mqtt
