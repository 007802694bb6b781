#include "outbound.hpp"

#include <stdexcept>

#include "common/text.hpp"

namespace latchbus::iceoryx {
namespace {

std::map<std::string, Seq> numbers_of(const Bus& bus, const std::set<std::string>& keys) {
  std::map<std::string, Seq> numbers;
  for (const std::string& key : keys) {
    if (const std::optional<Value> value = bus.get(key)) numbers[key] = value->seq();
  }
  return numbers;
}

}  // namespace

Outbound::Outbound(const Bus& bus, const Options& options, bridge::Health& health, WriterId self,
                   const std::set<std::string>& published)
    : bus_(bus),
      options_(options),
      health_(health),
      self_(self),
      not_to_send_(numbers_of(bus, published)),
      subscriber_(bus.subscribe(options.out)) {}

void Outbound::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { subscriber_.interrupt(); });
  while (!stop.stop_requested()) {
    try {
      caught_up_ = subscriber_.caught_up();
      if (const std::optional<Update> update = subscriber_.next()) send(*update);
    } catch (const Error& error) {
      if (error.code() != Errc::lagged) throw;
      start_again();
    }
    services = senders_.size();
  }
}

void Outbound::start_again() {
  subscriber_.restart();
  std::erase_if(senders_, [this](const auto& sender) { return !bus_.get(sender.first); });
}

void Outbound::send(const Update& update) {
  const std::string key(update.key());
  if (!options_.sends(key)) return;
  conflated += update.missed();
  // iceoryx has no erase. The nearest thing is to withdraw the offer, and the history with it.
  if (update.kind() == Kind::erased) {
    senders_.erase(key);
    return;
  }
  const auto old = not_to_send_.extract(key);
  if (update.writer() == self_ || (old && old.mapped() == update.seq())) return;

  std::string fault;
  try {
    auto sender = senders_.find(key);
    if (sender == senders_.end()) {
      const Service service = options_.names.service_of(key);
      if (senders_.size() == kMaxServices) {
        throw std::invalid_argument("a bridge sends at most " + std::to_string(kMaxServices) +
                                    " keys. Narrow --out");
      }
      sender = senders_.try_emplace(key, service).first;
    }
    fault = sender->second.send(update.bytes());
  } catch (const std::invalid_argument& error) {
    fault = error.what();
  }
  if (fault.empty()) {
    ++sent;
  } else {
    health_.problem("cannot send " + tools::quote(key) + ": " + fault);
  }
}

}  // namespace latchbus::iceoryx
