#include "mqtt/streams/remote_receiver.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// Less than the queue that a default Mosquitto allows a client.
constexpr Offset kWindow = 800;
constexpr Duration kLongestWait = 1s;
constexpr Duration kFirstHeartbeat = 100ms;
constexpr Duration kLastHeartbeat = 3200ms;

}  // namespace

RemoteReceiver::RemoteReceiver(std::string id, std::string stream, Bookmark bookmark)
    : id_(std::move(id)),
      stream_(std::move(stream)),
      bookmark_(std::move(bookmark)),
      heartbeat_delay_(kFirstHeartbeat) {}

void RemoteReceiver::restart(const Position& reported, const Position& start, Peers& peers) {
  ++round_;
  has_started_ = false;
  read_ = start;
  start_ = confirmed_ = start.offset;
  synced_ = std::min(synced_, start.offset);
  send_heartbeat(reported, start, 0, peers);
}

void RemoteReceiver::confirm(Offset offset, Offset synced) {
  has_started_ = true;
  synced_ = synced;
  if (offset <= confirmed_) return;
  confirmed_ = offset;
  heartbeat_delay_ = kFirstHeartbeat;
  quiet_since_ = Clock::now();
  if (confirmed_ + kWindow / 2 >= sent_.offset) full_since_.reset();
}

void RemoteReceiver::pass(const Position& position, Peers& peers) {
  if (confirmed_ >= read_.offset) quiet_since_ = Clock::now();
  if (const std::uint64_t lost = position.offset - read_.offset - 1; lost != 0) {
    send_heartbeat(sent_, {position.epoch, position.offset - 1}, lost, peers);
  }
  read_ = position;
}

void RemoteReceiver::add_to(Packet& packet) {
  if (sent_.offset != read_.offset - 1) {
    packet.properties.emplace_back(kAfterProperty, id_ + '=' + std::to_string(sent_.offset));
  }
  sent_ = read_;
  if (!has_room() && !full_since_) full_since_ = Clock::now();
}

bool RemoteReceiver::has_room() const {
  // A replay starts with one message, in case that is what the receiver cannot take.
  return sent_.offset < confirmed_ + (replay && confirmed_ == start_ ? 1 : kWindow);
}

bool RemoteReceiver::is_worth_waiting_for() const {
  return !replay && !has_room() && full_since_ && Clock::now() - *full_since_ < kLongestWait;
}

void RemoteReceiver::tick(Peers& peers) {
  bookmark_.advance(synced_);
  if ((has_started_ && synced_ >= read_.offset) || Clock::now() - quiet_since_ < heartbeat_delay_)
    return;
  heartbeat_delay_ = std::min(2 * heartbeat_delay_, kLastHeartbeat);
  send_heartbeat(sent_, read_, 0, peers);
}

void RemoteReceiver::hasten_heartbeat() {
  heartbeat_delay_ = kFirstHeartbeat;
  quiet_since_ = {};
}

void RemoteReceiver::send_heartbeat(const Position& from, const Position& to, std::uint64_t lost,
                                    Peers& peers, Offset transaction_end) {
  tools::JsonObject body;
  body.text("stream", stream_)
      .number("round", round_)
      .text("from", from.text())
      .text("to", to.text())
      .number("lost", lost);
  if (transaction_end != 0) body.number("transaction", transaction_end);
  peers.send(id_, "heartbeat", body);
  sent_ = to;
  quiet_since_ = Clock::now();
}

}  // namespace latchbus::mqtt
