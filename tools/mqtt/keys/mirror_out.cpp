// The mirror's way out: from local writes to acknowledged packets.
#include "mqtt/keys/mirror.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

using namespace std::chrono_literals;

/// Without this pause every bridge would answer each stale message, and under a steady stream of
/// writes their answers would be stale in turn.
constexpr Duration kDeferTime = 500ms;
constexpr Duration kRetryTime = 30s;
constexpr int kUpdatesALook = 4096;

}  // namespace

Mirror::Mirror(const Bus& bus, const Options& options, std::vector<std::string> streamed,
               Envelopes& envelopes, Index& index, StampTable& stamps, bridge::Health& health)
    : bus_(bus),
      options_(options),
      streamed_(std::move(streamed)),
      envelopes_(envelopes),
      index_(index),
      stamps_(stamps),
      health_(health),
      capacity_bytes_(bus.stats().capacity_bytes) {
  std::vector<std::string> patterns = options.out;
  patterns.insert(patterns.end(), options.in.begin(), options.in.end());
  if (!patterns.empty()) {
    subscriber_ = bus.subscribe(patterns, {.delivery = Delivery::latest, .keys_only = true});
  }
  scan();
  while (!watch_bus() && !subscriber_->caught_up()) {
  }
}

bool Mirror::sends(const std::string& key) const {
  return options_.sends(key) && !bridge::any_matches(streamed_, key) &&
         !options_.topic_of(key).starts_with(options_.index_topic);
}

bool Mirror::takes(const std::string& key) const {
  return options_.takes(key) && !bridge::any_matches(streamed_, key);
}

/// Finds what happened while nobody was watching, which for an erase only the stamp table can show.
void Mirror::scan() {
  std::vector<std::pair<Stamp, std::string>> erased;
  const auto visit = [&](const std::string& key) {
    if (!sends(key) && !takes(key)) return;
    if (sends(key)) entries_[key].shared = true;
    const Reading reading = sends(key) ? observe(key) : stamps_.peek(key);
    if (!reading.value && !is_pending(key)) {
      erased.emplace_back(reading.meta.stamp, key);
    }
  };
  for (const std::string& pattern : options_.out) stamps_.for_each_key(pattern, visit);
  for (const std::string& pattern : options_.in) {
    if (std::ranges::count(options_.out, pattern) == 0) stamps_.for_each_key(pattern, visit);
  }
  std::ranges::sort(erased);
  for (const auto& [stamp, key] : erased) tombstones_.push(key);
}

bool Mirror::watch_bus() {
  forget_old_erases();
  if (!subscriber_) return true;
  const Clock::time_point start = Clock::now();
  std::string hot_key;
  try {
    for (int count = 0; count < kUpdatesALook; ++count) {
      const std::optional<Update> update = subscriber_->try_next();
      if (!update) return true;
      notice(*update);
      // A fast publisher would keep us here. Once its key comes again, all the others have come.
      if (update->key() == hot_key) return true;
      if (hot_key.empty() && update->time() > start) hot_key = update->key();
    }
  } catch (const Error& error) {
    if (error.code() != Errc::lagged) throw;
    subscriber_->restart();
    scan();
  }
  return false;
}

void Mirror::notice(const Update& update) {
  const std::string key(update.key());
  const bool erased = update.kind() == Kind::erased;
  if (sends(key)) {
    observe(key);
  } else if (erased && takes(key) && stamps_.peek(key).meta.stamp != Stamp{}) {
    tombstones_.push(key);  // Or keys that are consumed here would fill the stamp table.
  }
}

/// Brings the entry of a key that it sends up to date with the bus.
Reading Mirror::observe(const std::string& key) {
  Reading reading = stamps_.read(key, /*defaults_yield=*/takes(key));
  const Metadata& meta = reading.meta;
  if (meta.stamp == Stamp{}) return reading;
  Entry& entry = entries_[key];
  if (entry.stamp == meta.stamp) return reading;

  if (entry.next_seq == 0 && meta.seq != 0) entry.next_seq = meta.seq + (reading.synced ? 1 : 0);
  entry.stamp = meta.stamp;
  entry.local = meta.source == Source::local;
  entry.resent = false;
  tombstones_.remove(key);
  if (!reading.synced) {
    set_state(key, entry, State::dirty);
    // An erase that the broker needs is kept until it is sent. Any other may be forgotten.
    if (meta.stamp.is_erase() && !entry.shared) tombstones_.push(key);
  } else {
    const bool stamped = entry.local || meta.source == Source::bridge;
    set_state(key, entry, stamped ? State::unknown : State::synced);
  }
  return reading;
}

/// For a key that the broker has spoken of. A local write to a key that it only takes is not
/// stamped, and so never beats the broker's.
Reading Mirror::look(const std::string& key) {
  if (!sends(key)) return stamps_.peek(key);
  Reading reading = observe(key);
  if (const auto entry = entries_.find(key); entry != entries_.end())
    entry->second.is_on_broker = true;
  return reading;
}

void Mirror::set_state(const std::string& key, Entry& entry, State state) {
  const auto is_unsent = [](State each) { return each != State::synced && each != State::refused; };
  if (is_unsent(entry.state)) --unsent_;
  if (is_unsent(state)) ++unsent_;
  entry.state = state;
  deferred_.remove(key);
  refused_.remove(key);
  if (state == State::refused) refused_.push(key);
  if (state == State::dirty) {
    outbox_.push(key);
  } else {
    outbox_.remove(key);
  }
}

bool Mirror::is_pending(const std::string& key) const {
  const auto entry = entries_.find(key);
  return entry != entries_.end() &&
         (entry->second.state == State::dirty || entry->second.state == State::sent);
}

/// Arranges to send again a version that the broker once had.
void Mirror::restore(const std::string& key, Entry& entry, State state) {
  set_state(key, entry, state);
  entry.resent = true;
  (entry.local ? outbox_ : deferred_).push(key);
}

void Mirror::resend(const std::string& key) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  const State state = entry->second.state;
  if ((state == State::synced || state == State::unknown) && is_ours_to_restore(key)) {
    restore(key, entry->second, State::stale);
  }
}

/// What a stock client wrote is its own to restore.
bool Mirror::is_ours_to_restore(const std::string& key) {
  const Source source = stamps_.peek(key).meta.source;
  return source == Source::local || source == Source::bridge;
}

/// The broker has this version. If it is `ours`, this bridge sent it and must list it.
void Mirror::confirm(const std::string& key, const Stamp& stamp, bool ours) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  if (ours || lists_all_) index_.note(options_.topic_of(key), stamp);
  if (entry->second.stamp != stamp) return;
  entry->second.shared = true;
  if (is_pending(key)) stamps_.mark_synced(key, stamp);
  set_state(key, entry->second, State::synced);
  if (stamp.is_erase()) tombstones_.push(key);
}

void Mirror::abandon_in_flight() {
  for (auto& [key, entry] : entries_) {
    if (entry.state == State::sent || entry.state == State::refused) {
      set_state(key, entry, State::dirty);
    }
  }
}

void Mirror::reconnect(bool broker_remembers) {
  for (auto& [key, entry] : entries_) {
    if (entry.state == State::synced &&
        (!broker_remembers || index_.waiting().contains(options_.topic_of(key))) &&
        is_ours_to_restore(key)) {
      set_state(key, entry, State::unknown);
    }
  }
}

void Mirror::catch_up() {
  for (auto& [key, entry] : entries_) {
    entry.resent = true;
    if (entry.state == State::unknown) restore(key, entry, State::unknown);
  }
}

void Mirror::send(Connection& connection) {
  while (const auto key = deferred_.pop(kDeferTime)) outbox_.push(*key);
  while (const auto key = refused_.pop(kRetryTime))
    set_state(*key, entries_.at(*key), State::dirty);
  while (connection.has_room() && !outbox_.empty()) send_one(connection, *outbox_.pop());
}

void Mirror::send_one(Connection& connection, const std::string& key) {
  Reading reading = observe(key);
  // A key that it only sends has no rival but its own past, from before a clock was set back.
  if (const Stamp listed = index_.find(options_.topic_of(key));
      listed > reading.meta.stamp.redacted() && !takes(key)) {
    stamps_.raise(key, listed);
    reading = observe(key);
  }
  Entry& entry = entries_.at(key);
  if (came_from_this_broker(key, reading.meta)) {
    stamps_.mark_synced(key, entry.stamp);
    return set_state(key, entry, State::synced);
  }
  if (entry.next_seq != 0 && reading.seq > entry.next_seq)
    conflated_ += reading.seq - entry.next_seq;
  entry.next_seq = reading.value ? reading.seq + 1 : 0;  // After an erase the numbers may jump.
  Packet packet = envelopes_.wrap(key, reading.value ? &*reading.value : nullptr, /*retain=*/true);
  packet.properties.emplace_back(kStampProperty, entry.stamp.text());
  if (reading.meta.entry_point != 0) {
    packet.properties.emplace_back(kEntryProperty, std::to_string(reading.meta.entry_point));
  }
  if (entry.resent) packet.properties.emplace_back(kResentProperty, "1");
  entry.shared = true;
  tombstones_.remove(key);
  set_state(key, entry, State::sent);
  connection.publish(std::move(packet), [this, key, stamp = entry.stamp](const Refusal& refusal) {
    acknowledged(key, stamp, refusal);
  });
}

/// A stock client's message may come round a ring. Sent again, it could replace that client's next.
bool Mirror::came_from_this_broker(const std::string& key, const Metadata& meta) const {
  return meta.entry_point != 0 && std::ranges::any_of(neighbours_, [&](const std::string& id) {
           return entry_point(id, options_.topic_of(key)) == meta.entry_point;
         });
}

void Mirror::acknowledged(const std::string& key, const Stamp& stamp, const Refusal& refusal) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  if (refusal) {
    health_.problem("cannot send " + tools::quote(key) + ": " + refusal.cause);
    if (entry->second.stamp != stamp) return;
    // There is nothing to erase, and each further try might cost the connection.
    if (stamp.is_erase() && !refusal.may_pass && !entry->second.is_on_broker) return forget(key);
    set_state(key, entry->second, State::refused);
    if (stamp.is_erase()) tombstones_.push(key);
    return;
  }
  ++sent_;
  entry->second.is_on_broker = true;
  // If a newer version came from the broker meanwhile, ours has just replaced it there.
  const bool outdated = stamp < entry->second.stamp;
  if (outdated) resend(key);
  if (!outdated || entry->second.local) confirm(key, stamp, /*ours=*/true);
}

void Mirror::forget(const std::string& key) {
  stamps_.forget(key);
  index_.drop(options_.topic_of(key), /*erased=*/false);
  if (auto entry = entries_.extract(key)) set_state(key, entry.mapped(), State::synced);
}

void Mirror::forget_old_erases() {
  while (tombstones_.size() > options_.tombstones) forget(*tombstones_.pop());
}

}  // namespace latchbus::mqtt
