#include "inbound.hpp"

#include <algorithm>
#include <utility>

#include "bridge/state_bus.hpp"
#include "common/text.hpp"

namespace latchbus::iceoryx {
namespace {

/// All that an iceoryx publisher can keep: it covers what one sends before it has been discovered.
constexpr std::uint64_t kWholeHistory = 16;

}  // namespace

Inbound::Inbound(const Bus& bus, const Options& options, bridge::Health& health)
    : bus_(bus),
      last_samples_(bridge::open_state_bus(bus, "iceoryx1")),
      options_(options),
      health_(health),
      schemas_(bus) {
  for (const std::string& key : options.in) {
    if (tools::has_wildcard(key) || !options.takes(key)) continue;
    add(options.names.service_of(key), {.key = key, .standing = true, .may_be_old = true});
  }
  discover(/*at_start=*/true);
  for (auto& [service, route] : routes_) route.may_be_old = published_.contains(route.key);
  // The daemon queued their histories as we subscribed. Left to the thread, one could replace a
  // write that was made after the bridge said that it was connected.
  receiver_.drain();
}

void Inbound::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { receiver_.interrupt(); });
  while (!stop.stop_requested()) {
    if (receiver_.wait()) discover(/*at_start=*/false);
  }
}

void Inbound::discover(bool at_start) {
  const std::vector<Service> offered = receiver_.offered();
  // A subscriber outlasts its publisher, so as to miss nothing of the next, until room is needed.
  const auto make_room = [&] {
    const auto unused = std::ranges::find_if(routes_, [&](const auto& route) {
      return !route.second.standing && std::ranges::count(offered, route.first) == 0;
    });
    if (unused == routes_.end()) return;
    receiver_.unsubscribe(unused->first);
    routes_.erase(unused);
  };
  for (const Service& service : offered) {
    const std::string key = options_.names.key_of(service);
    if (key.empty() || !options_.takes(key)) continue;
    if (at_start) published_.insert(key);
    if (routes_.contains(service)) continue;
    if (routes_.size() == kMaxServices) make_room();
    add(service, {.key = key, .may_be_old = at_start});
  }
}

void Inbound::add(const Service& service, Route route) {
  if (routes_.size() == kMaxServices) {
    health_.problem("cannot take " + tools::quote(route.key) + ": a bridge takes at most " +
                    std::to_string(kMaxServices) + " services. Divide them between bridges");
    return;
  }
  route.schema = bridge::type_of(options_.types, route.key);
  Route& kept = routes_[service] = std::move(route);
  receiver_.subscribe(service, kept.may_be_old ? 1 : kWholeHistory,
                      [this, &kept](const Chunk& chunk) { write(kept, chunk); });
  services = routes_.size();
}

void Inbound::write(Route& route, const Chunk& chunk) try {
  if (chunk.follows_gap) ++overflows;
  const std::optional<Value> current = bus_.get(route.key);
  const std::string hash = tools::hash_text(hash_of(chunk.bytes));
  if (std::exchange(route.may_be_old, false)) {
    const std::optional<Value> last = last_samples_.get(route.key);
    if (last && last->text() == hash) return;  // What the key holds now is later than the sample.
    if (current && std::ranges::equal(current->bytes(), chunk.bytes)) {
      last_samples_.put(route.key, hash);
      return;
    }
  }
  const Schema* schema = route.schema;
  if (schema == nullptr && current) schema = schemas_.find(*current);
  if (schema != nullptr) {
    bus_.put_as(route.key, *schema, chunk.bytes);
  } else {
    bus_.put(route.key, chunk.bytes);
  }
  last_samples_.put(route.key, hash);
  ++received;
} catch (const Error& error) {
  if (error.code() == Errc::removed) throw;
  health_.problem("cannot take " + tools::quote(route.key) + ": " + error.what());
}

}  // namespace latchbus::iceoryx
