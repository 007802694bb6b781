#include "mqtt/streams/receiver.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMessagesAnAcknowledgement = 128;
constexpr Duration kAcknowledgementDelay = 20ms;
constexpr Duration kCheckpointInterval = 250ms;
constexpr const char* kCannotAsk = "this bridge cannot ask for them";

std::string name_of(const std::string* sender, const std::string* stream) {
  std::string name = sender != nullptr && stream != nullptr ? *sender + '/' + *stream : "";
  if (std::ranges::count(name, '/') != 1 || tools::has_wildcard(name) ||
      name.size() > 2 * kMaxBusNameBytes) {
    throw std::runtime_error("it does not name a sender and a stream");
  }
  return name;
}

/// The offset of the message that this receiver must have had before this one.
Offset predecessor(const Packet& packet, const std::string& receiver, const Position& position) {
  for (const auto& [property, value] : packet.properties) {
    if (property == kAfterProperty && value.starts_with(receiver + '=')) {
      return number_in({.text = value.substr(receiver.size() + 1)});
    }
  }
  return position.offset - 1;
}

}  // namespace

StreamReceiver::StreamReceiver(const Bus& bus, const Bus& state, const Options& options,
                               Envelopes& envelopes, Mirror& mirror, bridge::Health& health)
    : bus_(bus),
      options_(options),
      envelopes_(envelopes),
      mirror_(mirror),
      health_(health),
      store_(bus, state, options.id) {
  for (const auto& [name, position] : store_.load()) streams_[name].position = position;
}

Written StreamReceiver::receive(const std::string& key, const Packet& packet, bool replayed) {
  const std::string name =
      name_of(packet.property(kOriginProperty), packet.property(kStreamProperty));
  const Position next = Position::parse(*packet.property(kPositionProperty));
  Incoming& stream = streams_[name];
  const Position& present = stream.position;
  if (replayed) return present.epoch == 0 ? receive_last_value(key, packet) : Written::done;

  ++stream.unacknowledged;
  stream.newest = next.offset;
  const bool same_epoch = next.epoch == present.epoch;
  if (same_epoch && next.offset <= present.offset) return Written::done;
  const Offset after = predecessor(packet, options_.id, next);
  // Only the sender can say where a new receiver starts, unless it is the very start.
  const bool is_live = packet.property(kIndexProperty) == nullptr;
  const bool follows =
      same_epoch ? after <= present.offset : present.epoch == 0 && after == 0 && is_live;
  if (!follows && (can_ask_ || !is_live)) return Written::done;

  const std::uint64_t gap = follows || !same_epoch ? 0 : after - present.offset;
  std::optional<Gathering>& gathering = stream.gathering;
  if (!same_epoch) gathering.reset();
  if (gathering && gap != 0 && present.offset < gathering->end) gathering->is_broken = true;
  if (Written written{};
      gathering && next.offset > gathering->end && !write_gathered(name, present, written)) {
    return written;
  }
  if (gathering || packet.property(kTransactionProperty) != nullptr) {
    const Written written = gather(name, next, key, packet);
    if (present == next) count_lost(name, gap, kCannotAsk);
    return written;
  }

  const Written written = write(name, next, key, packet);
  // The stream waits for a publisher to let go of the key, and the sender tries again.
  if (written == Written::not_yet && can_ask_) return Written::done;
  if (written == Written::no_room) return written;
  count_lost(name, gap, kCannotAsk);
  if (written != Written::done) count_lost(name, 1, "this bus cannot take it");
  stream.position = next;
  store_.store(name, next);
  return written;
}

Written StreamReceiver::write(const std::string& name, const Position& next, const std::string& key,
                              const Packet& packet) {
  if (!mirror_.takes(key)) return Written::done;
  const std::optional<Content> content = content_of(key, packet);
  if (!content) return Written::impossible;
  const Position& present = streams_.at(name).position;
  store_.prepare(name, present, next, key, content->hash());
  const Written written = mirror_.receive_streamed(key, *content);
  if (written != Written::done) store_.store(name, present);
  return written;
}

std::optional<Content> StreamReceiver::content_of(const std::string& key,
                                                  const Packet& packet) try {
  validate_key(key);
  return envelopes_.unwrap(key, packet, std::nullopt);
} catch (const std::runtime_error& error) {
  health_.problem("cannot take " + tools::quote(packet.topic) + ": " + error.what());
  return std::nullopt;
}

Written StreamReceiver::gather(const std::string& name, const Position& next,
                               const std::string& key, const Packet& packet) {
  Incoming& stream = streams_.at(name);
  if (!stream.gathering) {
    stream.gathering =
        Gathering{stream.position, number_in({.text = *packet.property(kTransactionProperty)})};
  }
  Gathering& gathering = *stream.gathering;
  Written written = Written::done;
  if (std::exchange(gathering.newest, next.offset) != next.offset && mirror_.takes(key)) {
    std::optional<Content> content = content_of(key, packet);
    if (content && gathering.writes.size() < kMaxTransactionKeys) {
      gathering.writes.push_back({key, *std::move(content)});
    } else {
      gathering.is_broken = true;
      written = Written::impossible;
    }
  }
  if (next.offset < gathering.end) {
    stream.position = next;
  } else {
    write_gathered(name, next, written);
  }
  return written;
}

/// Moves on to `next`, unless the transaction must wait. It then returns false, and sets `written`
/// to what is to be said of the packet at hand.
bool StreamReceiver::write_gathered(const std::string& name, const Position& next,
                                    Written& written) {
  Incoming& stream = streams_.at(name);
  const Gathering& gathering = stream.gathering.value();
  const auto prepare = [&](const StreamedWrite& witness) {
    store_.prepare(name, gathering.before, next, witness.key, witness.content.hash());
  };
  const Written result = gathering.is_broken
                             ? Written::impossible
                             : mirror_.receive_transaction(gathering.writes, prepare);
  if (result == Written::no_room || (result == Written::not_yet && can_ask_)) {
    store_.store(name, gathering.before);
    written = result == Written::no_room ? result : Written::done;
    return false;
  }
  if (result != Written::done)
    count_lost(name, gathering.writes.size(), "their transaction cannot be written whole");
  stream.position = next;
  stream.gathering.reset();
  store_.store(name, next);
  return true;
}

/// For a heartbeat that follows. Returns false if a transaction that it ends must wait.
bool StreamReceiver::follow_transactions(const std::string& name, const Control& heartbeat,
                                         const Position& to) {
  Incoming& stream = streams_.at(name);
  const Position& present = stream.position;
  std::optional<Gathering>& gathering = stream.gathering;
  if (to.epoch != present.epoch && (to.offset != present.offset || to.time_ns != present.time_ns))
    gathering.reset();
  if (gathering) {
    // What is lost comes last.
    const std::uint64_t lost = heartbeat.number("lost");
    if (lost != 0 && to.offset - lost < gathering->end) gathering->is_broken = true;
    if (Written written{}; to.offset >= gathering->end && !write_gathered(name, present, written))
      return false;
  }
  if (heartbeat.body.find("transaction") != nullptr) {
    if (!gathering) gathering = Gathering{present, heartbeat.number("transaction")};
    gathering->is_broken = true;
  }
  return true;
}

/// A retained message of a stream gives a new receiver the key's value at once. A stream here would
/// get it twice, though, since the sender will also send it in its place.
Written StreamReceiver::receive_last_value(const std::string& key, const Packet& packet) {
  const bool is_logged = std::ranges::any_of(bus_.streams(), [&](const StreamInfo& info) {
    return !info.options.pattern.value_or("").empty() && matches(*info.options.pattern, key);
  });
  if (is_logged || !mirror_.takes(key)) return Written::done;
  validate_key(key);
  return mirror_.receive(key, packet, /*replayed=*/true);
}

void StreamReceiver::handle(const Control& control, Peers& peers) {
  if (control.kind != "offer" && control.kind != "heartbeat") return;
  const std::string name = name_of(&control.from, &control.text("stream"));
  if (control.kind == "heartbeat") return receive_heartbeat(name, control, peers);
  if (streams_.contains(name) ||
      overlap(control.texts("filters"), options_.topics_of(options_.in))) {
    acknowledge(name, peers);
  }
}

/// A heartbeat says: if you are at `from`, there is nothing for you up to `to`.
void StreamReceiver::receive_heartbeat(const std::string& name, const Control& control,
                                       Peers& peers) {
  const Position from = Position::parse(control.text("from"));
  const Position to = Position::parse(control.text("to"));
  Incoming& stream = streams_[name];
  const Position& present = stream.position;
  stream.newest = to.offset;
  if (to.epoch == present.epoch && to.offset <= present.offset) return acknowledge(name, peers);

  const bool follows = from.epoch == to.epoch
                           ? from.epoch == present.epoch && from.offset <= present.offset
                           : from == present;
  if (!follows) return acknowledge(name, peers, control.number("round"));
  if (!follow_transactions(name, control, to)) return;
  count_lost(name, control.number("lost"), "its sender dropped them, or set them aside");
  stream.position = to;
  store_.store(name, stream.written());
  acknowledge(name, peers);
}

void StreamReceiver::count_lost(const std::string& name, std::uint64_t count,
                                const std::string& cause) {
  if (count == 0) return;
  lost_ += count;
  health_.problem("stream " + tools::quote(name) + " has lost " + tools::counted(count, "message") +
                  ": " + cause);
}

void StreamReceiver::acknowledge(const std::string& name, Peers& peers,
                                 std::optional<std::uint64_t> again) {
  Incoming& stream = streams_[name];
  stream.unacknowledged = 0;
  stream.acknowledged_at = Clock::now();
  const std::size_t slash = name.find('/');
  tools::JsonObject body;
  body.text("stream", name.substr(slash + 1))
      .text("position", stream.position.text())
      .number("synced", stream.synced.epoch == stream.position.epoch ? stream.synced.offset : 0)
      .json("filters", tools::json_strings(options_.topics_of(options_.in)));
  if (again) body.number("again", *again);
  peers.send(name.substr(0, slash), "ack", body);
}

void StreamReceiver::tick(Peers& peers) {
  const Clock::time_point now = Clock::now();
  if (now - checkpointed_at_ >= kCheckpointInterval) checkpoint();
  for (const auto& [name, stream] : streams_) {
    if (stream.unacknowledged >= kMessagesAnAcknowledgement ||
        (stream.unacknowledged != 0 && now - stream.acknowledged_at >= kAcknowledgementDelay)) {
      acknowledge(name, peers);
    }
  }
}

void StreamReceiver::checkpoint() {
  PositionStore::Positions moved;
  for (const auto& [name, stream] : streams_) {
    if (stream.written() != stream.synced) moved[name] = stream.written();
  }
  if (moved.empty()) return;
  try {
    store_.checkpoint(moved);
    for (const auto& [name, position] : moved) {
      streams_.at(name).synced = position;
      ++streams_.at(name).unacknowledged;
    }
  } catch (const Error& error) {
    if (error.code() == Errc::removed) throw;
    health_.problem(std::string("cannot store its position in a stream: ") + error.what());
  }
  checkpointed_at_ = Clock::now();
}

std::uint64_t StreamReceiver::behind() const {
  std::uint64_t count = 0;
  for (const auto& [name, stream] : streams_) {
    count += stream.newest - std::min(stream.newest, stream.position.offset);
  }
  return count;
}

}  // namespace latchbus::mqtt
