#include "stream/listener.hpp"

namespace latchbus::detail {

Listener::Listener(const std::shared_ptr<Attachment>& bus, const Log& log)
    : seat_(bus, {log.number(), 0, SubscriberSlot::kListens}), log_(log.slot()) {
  set_bits(log_.listeners[seat_.number() / 64], bit(seat_.number()));
  set_bits(log_.listener_words, 1U << seat_.number() / 64);
}

Listener::~Listener() {
  if (seat_.bus().usability() != Status::done) return;
  log_.listeners[seat_.number() / 64].fetch_and(~bit(seat_.number()));
}

}  // namespace latchbus::detail
