#include "stream/listener.hpp"

namespace latchbus::detail {

Listener::Listener(const std::shared_ptr<Context>& bus, const Log& log)
    : claimed_(bus, {.log = log.number()}), log_(log.slot()) {
  set_bits(log_.listeners[claimed_.number() / 64], bit(claimed_.number()));
  set_bits(log_.listener_words, 1U << claimed_.number() / 64);
}

Listener::~Listener() {
  if (claimed_.bus().usability() != Status::done) return;
  log_.listeners[claimed_.number() / 64].fetch_and(~bit(claimed_.number()));
}

}  // namespace latchbus::detail
