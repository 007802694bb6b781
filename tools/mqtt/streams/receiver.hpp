// Writes the messages of other buses' streams to this bus: each once, and in order.
//
// It takes a message only if that follows its position. It drops a repeat, and also a message after
// a gap: the sender's next heartbeat shows the gap, the receiver answers by asking again, and the
// sender goes back.
//
// A transaction's messages are gathered in memory, and written as one. Meanwhile the position that
// is stored stays before them, so a bridge that dies is sent them all again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bridge/health.hpp"
#include "mqtt/envelope.hpp"
#include "mqtt/keys/mirror.hpp"
#include "mqtt/peers.hpp"
#include "mqtt/streams/position_store.hpp"

namespace latchbus::mqtt {

class StreamReceiver {
 public:
  StreamReceiver(const Bus& bus, const Bus& state, const Options& options, Envelopes& envelopes,
                 Mirror& mirror, bridge::Health& health);

  /// For a packet that has a position. `replayed` is as for `Mirror::receive`. Throws
  /// `std::runtime_error` if the position is malformed.
  Written receive(const std::string& key, const Packet& packet, bool replayed);
  void handle(const Control& control, Peers& peers);
  /// With no control messages nobody can be asked, so a gap is counted and passed.
  void set_can_ask(bool can_ask) { can_ask_ = can_ask; }

  /// Sends the acknowledgements that are due.
  void tick(Peers& peers);
  /// Makes the positions last through a reboot, if any has moved.
  void checkpoint();

  /// Messages that will never come, because their sender dropped them or set them aside.
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  /// Messages that it knows of, and still waits for.
  [[nodiscard]] std::uint64_t behind() const;

 private:
  struct Gathering {
    Position before;
    Offset end = 0;
    Offset newest = 0;  ///< A message that finds no room comes again.
    std::vector<StreamedWrite> writes{};
    bool is_broken = false;  ///< It lacks a message, so none is to be written.
  };

  struct Incoming {
    [[nodiscard]] const Position& written() const {
      return gathering ? gathering->before : position;
    }

    Position position;
    std::optional<Gathering> gathering{};
    Position synced{};
    Offset newest = 0;  ///< That the sender is known to have sent.
    std::uint64_t unacknowledged = 0;
    Clock::time_point acknowledged_at{};
  };

  Written write(const std::string& name, const Position& next, const std::string& key,
                const Packet& packet);
  std::optional<Content> content_of(const std::string& key, const Packet& packet);
  Written gather(const std::string& name, const Position& next, const std::string& key,
                 const Packet& packet);
  bool write_gathered(const std::string& name, const Position& next, Written& written);
  bool follow_transactions(const std::string& name, const Control& heartbeat, const Position& to);
  Written receive_last_value(const std::string& key, const Packet& packet);
  void receive_heartbeat(const std::string& name, const Control& control, Peers& peers);
  void count_lost(const std::string& name, std::uint64_t count, const std::string& cause);
  void acknowledge(const std::string& name, Peers& peers, std::optional<std::uint64_t> again = {});

  Bus bus_;
  const Options& options_;
  Envelopes& envelopes_;
  Mirror& mirror_;
  bridge::Health& health_;
  PositionStore store_;
  std::map<std::string, Incoming> streams_;  ///< By `SENDER/STREAM`.
  bool can_ask_ = true;
  std::uint64_t lost_ = 0;
  Clock::time_point checkpointed_at_;
};

}  // namespace latchbus::mqtt
