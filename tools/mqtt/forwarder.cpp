#include "forwarder.hpp"

#include <chrono>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

constexpr Duration kRedeliveryTime = std::chrono::seconds(10);

}  // namespace

Forwarder::Forwarder(Bus bus, const Options& options, Envelopes& envelopes, bridge::Health& health)
    : options_(options), envelopes_(envelopes), health_(health) {
  for (const std::string& name : options.streams) {
    Stream stream = bus.stream(name, {.create = false});
    const std::string pattern = stream.info().options.pattern.value_or("");
    if (!pattern.empty()) patterns_.push_back(pattern);
    sources_.push_back({name, stream.durable("mqtt-" + options.id)});
  }
}

void Forwarder::connected(const Limits& limits) {
  paused_ = !limits.acknowledges;
  if (paused_ && !sources_.empty()) {
    health_.problem("streams are kept back: the broker takes only QoS 0, and acknowledges nothing");
  }
}

void Forwarder::send(Connection& connection) {
  // In turns, until each has been found empty.
  for (std::size_t empty = 0; !paused_ && empty < sources_.size() && connection.has_room();) {
    Source& source = sources_[next_source_++ % sources_.size()];
    const std::optional<Message> message = source.durable.try_next();
    empty = message ? 0 : empty + 1;
    if (message) send_one(connection, source.stream, *message);
  }
}

void Forwarder::send_one(Connection& connection, const std::string& stream,
                         const Message& message) {
  const std::string key = message.key().empty() ? stream : std::string(message.key());
  const bool is_last_value = message.seq() != 0 && options_.sends(key);
  Packet packet =
      envelopes_.wrap(key, message.kind() == Kind::erased ? nullptr : &message, is_last_value);
  packet.properties.emplace_back(kStreamProperty, stream);
  packet.properties.emplace_back(kOffsetProperty, std::to_string(message.offset()));
  // If the connection ends first, this copy of the message goes with it, and it is delivered again.
  connection.publish(packet, [this, stream, message](const std::string& refusal) {
    if (refusal.empty()) {
      message.ack();
      ++forwarded_;
      return;
    }
    health_.problem("cannot send message " + std::to_string(message.offset()) + " of stream " +
                    tools::quote(stream) + ": " + refusal);
    message.nack(kRedeliveryTime);
  });
}

void Forwarder::add_interests(std::vector<pollfd>& interests) {
  if (paused_) return;
  for (Source& source : sources_) interests.push_back({source.durable.fd(), POLLIN, 0});
}

}  // namespace latchbus::mqtt
