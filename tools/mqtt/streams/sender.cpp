#include "mqtt/streams/sender.hpp"

#include <algorithm>
#include <chrono>
#include <random>
#include <utility>

#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// How long receivers get to answer an offer, before messages are sent or given up without them.
constexpr Duration kAnswerTime = 1s;
constexpr Duration kOfferInterval = 3s;
constexpr Duration kRetryTime = 1s;
constexpr Duration kRetirementInterval = 1s;
/// To read on through this many messages costs less than to open another reader.
constexpr Offset kShortSkip = 1024;

}  // namespace

StreamSender::StreamSender(Bus bus, const std::string& name, const Options& options,
                           Envelopes& envelopes, bridge::Health& health, Counts& counts)
    : bus_(std::move(bus)),
      options_(options),
      envelopes_(envelopes),
      health_(health),
      counts_(counts),
      stream_(bus_.stream(name, {.create = false})),
      pattern_(stream_.info().options.pattern.value_or("")),
      durable_name_("mqtt-" + options.id),
      epoch_(std::uint64_t{std::random_device()()} + 1),
      first_for_new_(first_for_new_receivers()),
      broker_bookmark_(stream_, durable_name_),
      live_offset_(broker_bookmark_.offset()),
      silent_receivers_(known_receivers()) {}

std::map<std::string, Offset> StreamSender::known_receivers() const {
  const std::string prefix = durable_name_ + ".to.";
  std::map<std::string, Offset> known;
  for (const DurableInfo& durable : stream_.durables()) {
    if (durable.name.starts_with(prefix)) {
      known[durable.name.substr(prefix.size())] = durable.acknowledged;
    }
  }
  return known;
}

/// A new receiver gets all that the stream has, except what a bridge of 0.1 sent: that receiver may
/// have had those already, and kept no position.
Offset StreamSender::first_for_new_receivers() {
  const std::string key = "latchbus/sent/" + options_.id + '/' + stream_.name();
  const std::vector<DurableInfo> durables = stream_.durables();
  const auto own = std::ranges::find(durables, durable_name_, &DurableInfo::name);
  const std::optional<Value> stored = bus_.get(key);
  if (stored && own != durables.end()) return tools::parse_number(stored->text());
  const Offset first = own != durables.end() ? own->acknowledged + 1 : 1;
  bus_.persist("latchbus/sent/#");
  bus_.put(key, std::to_string(first));
  bus_.sync();
  return first;
}

Offset StreamSender::broker_offset() const {
  return in_flight_.empty() ? live_offset_ : *in_flight_.begin() - 1;
}

std::uint64_t StreamSender::backlog() const try {
  Offset everyone = broker_offset();
  for (const auto& [id, receiver] : receivers_) everyone = std::min(everyone, receiver.bookmark());
  for (const auto& [id, offset] : silent_receivers_) everyone = std::min(everyone, offset);
  const StreamInfo info = stream_.info();
  return info.last - std::clamp(everyone, info.first - 1, info.last);
} catch (const Error&) {
  return 0;  // The stream is gone, and this is for the report that says so.
}

Position StreamSender::position_of(const Message& message) const {
  const Duration time = message.wall_time().time_since_epoch();
  return {epoch_, message.offset(), static_cast<std::uint64_t>(time.count())};
}

/// Empty past the stream's end. It has no time if the message has been dropped.
std::optional<Position> StreamSender::position_at(Offset offset) const {
  if (offset > stream_.info().last) return std::nullopt;
  const std::optional<Message> message = stream_.read(From::at(offset)).try_next();
  return message && message->offset() == offset ? position_of(*message) : Position{epoch_, offset};
}

// Receivers
// -----------------------------------------------------------------------------------------

void StreamSender::connected(Peers& peers) {
  connected_at_ = Clock::now();
  rewind_live();
  offer(kTakers, peers);
  for (auto& [id, receiver] : receivers_) receiver.hasten_heartbeat();
}

void StreamSender::offer(const std::string& to, Peers& peers) {
  std::vector<std::string> keys = {stream_.name()};
  if (!pattern_.empty()) keys.push_back(pattern_);
  peers.send(to, "offer",
             tools::JsonObject()
                 .text("stream", stream_.name())
                 .json("filters", tools::json_strings(options_.topics_of(keys))));
  offered_at_ = Clock::now();
}

void StreamSender::handle(const Control& control, Peers& peers) {
  if (control.kind == "hello") {
    offer(control.from, peers);
    if (receivers_.contains(control.from)) receivers_.at(control.from).hasten_heartbeat();
  } else if (control.kind == "ack" && control.text("stream") == stream_.name()) {
    receive_ack(control, peers);
  }
}

void StreamSender::receive_ack(const Control& control, Peers& peers) {
  const Position reported = Position::parse(control.text("position"));
  const std::vector<std::string> filters = control.texts("filters");
  const bool is_new = !receivers_.contains(control.from);
  if (is_new) {
    const From from = From::at(std::max(first_for_new_, stream_.info().first));
    receivers_.try_emplace(control.from, control.from, stream_.name(),
                           Bookmark(stream_, durable_name_ + ".to." + control.from, from));
    silent_receivers_.erase(control.from);
  }
  RemoteReceiver& receiver = receivers_.at(control.from);
  const bool same_epoch = reported.epoch == epoch_;
  const bool asks_again =
      control.body.find("again") != nullptr && control.number("again") == receiver.round();
  const bool changed = std::exchange(receiver.filters, filters) != filters;

  if (is_new && same_epoch) {
    // It is following the live messages. If it has missed one, a heartbeat will show that.
    const Position live = position_at(live_offset_).value();
    receiver.restart(live, live, peers);
  } else if (changed || asks_again || (!same_epoch && receiver.has_started())) {
    std::optional<Position> start =
        reported.epoch != 0 ? position_at(reported.offset) : std::nullopt;
    if (!start || (!same_epoch && start->time_ns != 0 && start->time_ns != reported.time_ns)) {
      start = position_at(receiver.bookmark());
    }
    receiver.restart(reported, start.value(), peers);
    receiver.replay.reset();
    if (start->offset < live_offset_) receiver.replay = stream_.read(From::at(start->offset + 1));
  }
  if (same_epoch) receiver.confirm(reported.offset, control.number("synced"));
}

void StreamSender::tick(Peers& peers) {
  const Clock::time_point now = Clock::now();
  if (retry_at_ && now >= *retry_at_) rewind_live();
  if (now - connected_at_ >= kAnswerTime) save_progress();
  if (now - receivers_checked_at_ >= kRetirementInterval) forget_retired_receivers();
  if (now - offered_at_ >= kOfferInterval) {
    for (const auto& [id, offset] : silent_receivers_) offer(id, peers);
  }
  for (auto receiver = receivers_.begin(); receiver != receivers_.end();) {
    try {
      receiver->second.tick(peers);
      ++receiver;
    } catch (const Error& error) {
      if (error.code() != Errc::removed) throw;
      receiver = receivers_.erase(receiver);
    }
  }
}

/// Removing its durable is how a user retires one.
void StreamSender::forget_retired_receivers() {
  const std::map<std::string, Offset> known = known_receivers();
  const auto is_retired = [&](const auto& each) { return !known.contains(each.first); };
  std::erase_if(receivers_, is_retired);
  std::erase_if(silent_receivers_, is_retired);
  receivers_checked_at_ = Clock::now();
}

void StreamSender::save_progress() { broker_bookmark_.advance(broker_offset()); }

// Messages
// ------------------------------------------------------------------------------------------

void StreamSender::rewind_live() {
  live_offset_ = broker_offset();
  in_flight_.clear();
  retry_at_.reset();
  live_.reset();  // First, since each reader takes one of the bus's subscriber slots.
  live_ = stream_.read(From::at(live_offset_ + 1));
}

bool StreamSender::live_must_wait() const {
  return retry_at_ || (!silent_receivers_.empty() && Clock::now() - connected_at_ < kAnswerTime) ||
         std::ranges::any_of(receivers_,
                             [](const auto& each) { return each.second.is_worth_waiting_for(); });
}

int StreamSender::descriptor() { return live_must_wait() ? -1 : live_->fd(); }

bool StreamSender::send_next(Connection& connection, Peers& peers) {
  bool worked = false;
  for (auto& [id, receiver] : receivers_) {
    if (connection.has_room()) worked |= send_replay(receiver, connection, peers);
  }
  return (connection.has_room() && send_live(connection, peers)) || worked;
}

bool StreamSender::send_live(Connection& connection, Peers& peers) {
  const std::optional<Message> message = live_must_wait() ? std::nullopt : live_->try_next();
  if (!message) return false;
  std::vector<RemoteReceiver*> following;
  for (auto& [id, receiver] : receivers_) {
    if (!receiver.replay && receiver.read_offset() < message->offset())
      following.push_back(&receiver);
  }
  count_dropped(std::exchange(live_offset_, message->offset()), message->offset());
  std::optional<Packet> packet = packet_for(*message, following, /*live=*/true, peers);
  if (!packet) return true;
  in_flight_.insert(message->offset());
  connection.publish(std::move(*packet), [this, message = *message](const Refusal& refusal) {
    if (!refusal) {
      ++counts_.streamed;
    } else if (!set_aside(message, refusal)) {
      if (!retry_at_) retry_at_ = Clock::now() + kRetryTime;
      return;
    }
    in_flight_.erase(message.offset());
  });
  return true;
}

bool StreamSender::send_replay(RemoteReceiver& receiver, Connection& connection, Peers& peers) {
  if (receiver.read_offset() >= live_offset_) receiver.replay.reset();
  if (!receiver.replay || !receiver.has_room()) return false;
  const std::optional<Message> message = receiver.replay->try_next();
  if (!message || message->offset() > live_offset_) {
    // Retention has dropped the rest. The next live message counts that.
    count_dropped(receiver.read_offset(), live_offset_ + 1);
    receiver.replay.reset();
    return true;
  }
  count_dropped(receiver.read_offset(), message->offset());
  std::optional<Packet> packet = packet_for(*message, {&receiver}, /*live=*/false, peers);
  if (!packet || !receiver.takes(packet->topic)) return true;
  ++counts_.replayed;
  connection.publish(std::move(*packet), [this, message = *message](const Refusal& refusal) {
    if (refusal) set_aside(message, refusal);
  });
  return true;
}

/// Also tells `receivers` that the message has been read. Empty if it is not to be sent.
std::optional<Packet> StreamSender::packet_for(const Message& message,
                                               const std::vector<RemoteReceiver*>& receivers,
                                               bool live, Peers& peers) {
  const std::string key = message.key().empty() ? stream_.name() : std::string(message.key());
  const Position position = position_of(message);
  const bool is_last_value = live && message.seq() != 0 && options_.sends(key);
  Packet packet =
      envelopes_.wrap(key, message.kind() == Kind::erased ? nullptr : &message, is_last_value);
  packet.properties.emplace_back(kStreamProperty, stream_.name());
  packet.properties.emplace_back(kOffsetProperty, std::to_string(message.offset()));
  const Offset end = message.ends_transaction() ? 0 : end_of_transaction(message);
  if (end != 0) packet.properties.emplace_back(kTransactionProperty, std::to_string(end));
  // A position promises that a gap can be asked for.
  if (peers.is_enabled() || !receivers_.empty() || !silent_receivers_.empty()) {
    packet.properties.emplace_back(kPositionProperty, position.text());
  }
  // A bridge of 0.1 would write a repeat to its bus, but it ignores what has this property.
  if (!live) packet.properties.emplace_back(kIndexProperty, kIndexFormat);

  const bool is_reserved = options_.is_reserved(key);
  const bool is_set_aside = set_aside_.contains(message.offset());
  for (RemoteReceiver* receiver : receivers) {
    receiver->pass(position, peers);
    if (is_reserved || !receiver->takes(packet.topic)) {
      if (message.offset() == transaction_end_) receiver->hasten_heartbeat();
    } else if (is_set_aside) {
      receiver->lose(end, peers);
    } else {
      receiver->add_to(packet);
    }
  }
  if (is_reserved || is_set_aside) return std::nullopt;
  return packet;
}

/// For a message that more of its transaction follows.
Offset StreamSender::end_of_transaction(const Message& message) {
  const Offset offset = message.offset();
  if (offset >= transaction_start_ && offset < transaction_end_) return transaction_end_;
  if (!ahead_ || offset < transaction_end_ || offset - transaction_end_ > kShortSkip) {
    ahead_.reset();
    ahead_ = stream_.read(From::at(offset + 1));
  }
  transaction_start_ = offset;
  transaction_end_ = offset + 1;
  while (const std::optional<Message> next = ahead_->try_next()) {
    transaction_end_ = std::max(transaction_end_, next->offset());
    if (next->offset() > offset && next->ends_transaction()) break;
  }
  return transaction_end_;
}

void StreamSender::count_dropped(Offset after, Offset before) {
  after = std::max(after, dropped_up_to_);
  if (before <= after + 1) return;
  dropped_up_to_ = before - 1;
  counts_.dropped += dropped_up_to_ - after;
  health_.problem("stream " + tools::quote(stream_.name()) + " dropped " +
                  tools::counted(dropped_up_to_ - after, "message") +
                  " before they had arrived. Give it more room, or until_acknowledged");
}

/// Returns false if the message is to be tried again instead.
bool StreamSender::set_aside(const Message& message, const Refusal& refusal) {
  if (set_aside_.contains(message.offset())) return true;
  const std::string failure = "cannot send message " + std::to_string(message.offset()) +
                              " of stream " + tools::quote(stream_.name()) + ": " + refusal.cause;
  if (refusal.may_pass) {
    health_.problem(failure);
    return false;
  }
  const std::string dead_letters = stream_.name() + '.' + durable_name_ + ".dead";
  try {
    Stream stream = bus_.stream(dead_letters);
    stream.append(message.bytes(), message.key());
    stream.sync();
  } catch (const Error& error) {
    health_.problem(failure + ". Nor can it be set aside: " + error.what());
    return false;
  }
  health_.problem(failure + ". Its key is " + tools::quote(message.key()) +
                  ", and it is set aside in stream " + tools::quote(dead_letters));
  set_aside_.insert(message.offset());
  ++counts_.set_aside;
  return true;
}

}  // namespace latchbus::mqtt
