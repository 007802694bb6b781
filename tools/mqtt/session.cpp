#include "mqtt/session.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

/// A broker that was merely unwell when it refused the mark gets another try after this.
constexpr Duration kMarkRetryTime = std::chrono::minutes(10);

}  // namespace

Session::Session(const Options& options, Connection& connection, Routes& routes,
                 bridge::Health& health)
    : options_(options),
      connection_(connection),
      routes_(routes),
      health_(health),
      fetcher_(connection, routes.index.root_topic() + "/mark"),
      peers_(options, connection),
      index_writer_(options, connection, peers_, routes.index, health),
      synchroniser_(options, connection, fetcher_, peers_, routes.mirror, routes.index, health) {
  name_limits();
  end_old_subscriptions();
  const auto place_mark = [this](const Fetched& control) {
    if (control.refusal.may_pass) throw LinkError("cannot subscribe: " + control.refusal.cause);
    fetcher_.place_mark([this, control](const Refusal& mark) { start(control.refusal, mark); });
  };
  if (connection.limits().wildcards) {
    fetcher_.start({.subscriptions = peers_.subscriptions(), .awaits_retained = false}, place_mark);
  } else {
    place_mark({.refusal = {"the broker takes no wildcards"}});
  }
}

void Session::name_limits() {
  const Limits& limits = connection_.limits();
  health_.clear_limits();
  if (limits.packet_bytes < Limits{}.packet_bytes) {
    health_.limit("the broker takes packets of at most " + std::to_string(limits.packet_bytes) +
                  " bytes");
  }
  if (options_.keeps_session() && limits.session_seconds < options_.session_expiry.count()) {
    health_.limit("the broker keeps a session for only " + std::to_string(limits.session_seconds) +
                  " s");
  }
  if (!limits.acknowledges)
    health_.limit("the broker has no QoS 1, so it may lose devices' messages");
  if (!limits.retains)
    health_.limit(
        "the broker retains no messages, so keys come only from bridges that are running");
}

/// The broker's session may still have the patterns of an earlier command line.
void Session::end_old_subscriptions() {
  const std::string key = "latchbus/subscribed/" + options_.id;
  const std::vector<std::string> filters = options_.topics_of(options_.in);
  if (const std::optional<Value> stored = routes_.state.get(key)) {
    std::vector<std::string> old = texts_in(tools::parse_json(stored->text()));
    std::erase_if(old,
                  [&](const std::string& each) { return std::ranges::count(filters, each) != 0; });
    connection_.unsubscribe(old);
  }
  if (!filters.empty()) routes_.state.put(key, tools::json_strings(filters));
}

void Session::start(const Refusal& control_refusal, const Refusal& mark_refusal) {
  const Refusal& refusal = mark_refusal ? mark_refusal : control_refusal;
  may_have_peers_ = !refusal;
  if (refusal) {
    health_.limit("cannot talk to other bridges under " + tools::quote(options_.index_topic) +
                  ": " + refusal.cause +
                  ". What a stream loses on the way cannot be asked for again");
  } else {
    peers_.enable();
  }
  routes_.receiver.set_can_ask(peers_.is_enabled() || refusal.may_pass);
  if (refusal.may_pass) reconnect_at_ = Clock::now() + kMarkRetryTime;
  if (connection_.limits().retains && !fetcher_.wildcards_fetch()) {
    health_.limit(
        "the broker sends no retained messages for a wildcard. Bridges catch up by their indexes "
        "and from each other, but other clients' retained messages come only when next published");
  }
  if (!mark_refusal) {
    index_writer_.start();
  } else if (!options_.out.empty()) {
    index_writer_.give_up(mark_refusal.cause);
  }
  synchroniser_.start(/*has_own_index=*/index_writer_.is_enabled());
}

bool Session::tick() {
  if (reconnect_at_ && Clock::now() > *reconnect_at_)
    throw LinkError("trying the index topic again");
  fetcher_.tick();
  synchroniser_.tick();
  routes_.receiver.tick(peers_);
  if (!synchroniser_.is_caught_up()) return true;
  if (!std::exchange(is_sending_, true)) routes_.connected(connection_, peers_);
  index_writer_.tick();
  return routes_.send(connection_, peers_);
}

void Session::leave() {
  routes_.receiver.checkpoint();
  routes_.receiver.tick(peers_);
  if (is_sending_) index_writer_.flush();
  fetcher_.remove_mark();
}

bool Session::receive(const Packet& packet) {
  const bool is_index = packet.topic.starts_with(options_.index_topic);
  const auto report = [&](const std::exception& error) {
    if (!is_index) ++routes_.rejected;
    health_.problem((is_index ? "cannot read the index " : "cannot take ") +
                    tools::quote(packet.topic) + ": " + error.what());
  };
  try {
    if (is_index) {
      receive_index(packet);
    } else if (const Written written = receive_value(packet); written == Written::no_room) {
      return false;
    } else if (written != Written::done) {
      ++routes_.rejected;
    }
  } catch (const Error& error) {
    if (error.code() == Errc::removed) throw;
    if (error.code() == Errc::full && !is_index) {
      health_.problem(std::string("cannot keep the bridge's own state: ") + error.what());
      return false;
    }
    report(error);
  } catch (const std::runtime_error& error) {
    report(error);
  }
  fetcher_.saw(packet);
  return true;
}

void Session::receive_index(const Packet& packet) {
  const std::optional<Control> control = peers_.read(packet);
  if (!control) return synchroniser_.receive_index(packet);
  synchroniser_.handle(*control);
  index_writer_.handle(*control);
  routes_.receiver.handle(*control, peers_);
  if (!is_sending_) return;  // Senders make their offers when they start.
  for (StreamSender& sender : routes_.senders) sender.handle(*control, peers_);
}

Written Session::receive_value(const Packet& packet) {
  const std::optional<std::string> key = options_.key_of(packet.topic);
  if (!key || !options_.takes(*key)) return Written::done;
  const bool replayed = fetcher_.is_replayed(packet);
  if (packet.property(kPositionProperty) != nullptr) {
    return routes_.receiver.receive(*key, packet, replayed);
  }
  if (packet.property(kIndexProperty) != nullptr || !routes_.mirror.takes(*key))
    return Written::done;
  validate_key(*key);
  if (replayed || packet.property(kStampProperty) != nullptr) {
    return synchroniser_.receive_value(*key, packet);
  }

  const Hash hash = hash_of(tools::bytes_of(packet.topic + '\0' + packet.payload));
  if (!is_copy(packet, hash)) {
    last_message_ = hash;
    last_subscriptions_ = packet.subscriptions;
    return synchroniser_.receive_value(*key, packet);
  }
  last_subscriptions_.insert(last_subscriptions_.end(), packet.subscriptions.begin(),
                             packet.subscriptions.end());
  return Written::done;
}

/// A broker may send a message once for each subscription that it matches, one after the other. A
/// repeat by the client comes by the same subscription again.
bool Session::is_copy(const Packet& packet, Hash hash) const {
  return hash == last_message_ && !packet.subscriptions.empty() &&
         std::ranges::find_first_of(packet.subscriptions, last_subscriptions_) ==
             packet.subscriptions.end();
}

}  // namespace latchbus::mqtt
