// The mirror's way in: from packets and indexes to writes on the bus.
#include <latchbus/topic.hpp>

#include "common/text.hpp"
#include "mirror.hpp"

namespace latchbus::mqtt {

bool Mirror::receive(const std::string& key, const Packet& packet, bool replayed) {
  try {
    validate_key(key);
    const std::optional<Stamp> stamp = stamp_of(packet);
    const auto guard = stamps_.lock();
    Written written = Written::overtaken;
    while (written == Written::overtaken) {
      written = stamp ? receive_stamped(key, packet, *stamp, replayed)
                      : receive_unstamped(key, packet, replayed);
    }
    return written != Written::failed;
  } catch (const Error& error) {
    if (error.code() != Errc::invalid_argument) throw;
    health_.problem("cannot take " + tools::quote(packet.topic) + ": " + error.what());
  } catch (const std::runtime_error& error) {
    health_.problem("cannot take " + tools::quote(packet.topic) + ": " + error.what());
  }
  return true;
}

Mirror::Written Mirror::receive_stamped(const std::string& key, const Packet& packet,
                                        const Stamp& stamp, bool replayed) {
  const Reading before = look(key);
  const Metadata& held = before.meta;
  const std::string* origin = packet.property(kOriginProperty);
  const bool ours = origin != nullptr && *origin == options_.id;
  // The stamp that we gave a stock client's message means nothing to others: this one came later.
  const bool follows_client =
      held.source == Source::client || (held.source == Source::transient && !replayed);

  if (stamp < held.stamp && !follows_client) {
    if (held.source != Source::transient) mark_stale(key);
    return Written::done;
  }
  if (stamp == held.stamp && (before.is_stamped() || !replayed)) {
    confirm(key, stamp, ours);
    return Written::done;
  }

  const Content content = envelopes_.unwrap(packet, before.value);
  if (content.hash() != stamp.hash) throw std::runtime_error("its bytes do not match its stamp");
  const Written written =
      apply(key, before, content,
            {.stamp = stamp, .incoming = {}, .source = ours ? Source::local : Source::bridge},
            replayed || packet.property(kResentProperty) != nullptr);
  if (written == Written::done && ours) confirm(key, stamp, ours);
  return written;
}

Mirror::Written Mirror::receive_unstamped(const std::string& key, const Packet& packet,
                                          bool replayed) {
  const Reading before = look(key);
  if (is_pending(key)) return Written::done;  // Ours will reach the broker after it.
  const Hash payload = hash_of(tools::bytes_of(packet.payload));
  if (replayed && payload == before.meta.client_payload && before.is_stamped()) {
    return Written::done;
  }

  const Content content = envelopes_.unwrap(packet, before.value);
  const Metadata meta{.stamp = stamp_after(before.meta.stamp, Clock::now(), content.hash()),
                      .incoming = {},
                      .client_payload = packet.retain ? payload : before.meta.client_payload,
                      .source = packet.retain ? Source::client : Source::transient};
  const Written written = apply(key, before, content, meta, replayed);
  // A stock client leaves no tombstone, so we leave one for the bridges that are away.
  if (written == Written::done && content.erase && before.value) confirm(key, meta.stamp, true);
  return written;
}

bool Mirror::compare(const std::string& key, const Stamp& listed) {
  if (!takes(key)) return false;
  const Reading held = look(key);
  if (listed < held.meta.stamp) return false;
  if (listed == held.meta.stamp) {
    const auto entry = entries_.find(key);
    if (entry != entries_.end() && entry->second.state != State::stale) confirm(key, listed, false);
    return !held.is_stamped();
  }
  return !listed.is_erase() || held.value || !apply_tombstone(key, listed);
}

bool Mirror::load_own_entry(const std::string& key, PageNumber page, const Listed& listed) {
  if (!sends(key)) return false;
  const Reading held = look(key);
  if (listed.stamp >= held.meta.stamp || is_pending(key)) index_.load(page, listed);
  if (listed.stamp == held.meta.stamp) {
    confirm(key, listed.stamp, /*ours=*/true);
  } else if (listed.stamp.is_erase() && held.meta.stamp == Stamp{}) {
    // From before a reboot. It takes its turn to be forgotten, like any other.
    tombstones_.push(key);
  }
  return listed.stamp > held.meta.stamp && compare(key, listed.stamp);
}

bool Mirror::apply_tombstone(const std::string& key, const Stamp& stamp) {
  const auto guard = stamps_.lock();
  Written written = Written::overtaken;
  while (written == Written::overtaken) {
    const Reading before = look(key);
    if (stamp < before.meta.stamp) return true;
    written = apply(key, before, {.bytes = {}, .schema = {}, .erase = true},
                    {.stamp = stamp, .incoming = {}, .source = Source::bridge}, true);
  }
  return written != Written::failed;
}

/// Makes the bus, the stamp table and the entry agree with what came from the broker. `before` must
/// be read under the same lock.
Mirror::Written Mirror::apply(const std::string& key, const Reading& before, const Content& content,
                              Metadata meta, bool only_if_different) {
  meta.seq = before.value ? before.value->seq() : 0;
  if (!((only_if_different || content.erase) && envelopes_.is_same(content, before.value))) {
    std::optional<Seq> seq;
    Written status = Written::overtaken;
    try {
      seq = write(key, content, meta.stamp, before);
    } catch (const Error& error) {
      if (error.code() == Errc::removed) throw;
      health_.problem("cannot take " + tools::quote(key) + ": " + error.what());
      status = error.code() == Errc::type_mismatch ? Written::impossible : Written::failed;
    }
    if (!seq) {
      stamps_.prepare(key, {});
      if (before.meta.stamp == Stamp{}) stamps_.forget(key);
      return status;
    }
    meta.seq = *seq;
    ++received_;
  }

  stamps_.commit(key, meta);
  tombstones_.remove(key);
  if (content.erase) tombstones_.push(key);
  if (sends(key)) {
    Entry& entry = entries_[key];
    entry.stamp = meta.stamp;
    entry.local = meta.source == Source::local;
    entry.shared = true;
    set_state(key, entry, State::synced);
    const std::string topic = options_.topic_of(key);
    if (meta.source != Source::transient && index_.find(topic) != meta.stamp) {
      index_.drop(topic, content.erase);
    }
  }
  return Written::done;
}

/// Returns the new number, which is 0 for an erase. Empty if a local write got there first.
std::optional<Seq> Mirror::write(const std::string& key, const Content& content, const Stamp& stamp,
                                 const Reading& before) {
  const std::optional<Value>& current = before.value;
  const auto put = [&](const Content& what, Seq expected) -> std::optional<Seq> {
    if (what.schema)
      return bus_.put_as_if(key, *what.schema, tools::bytes_of(what.bytes), expected);
    return bus_.put_if(key, what.bytes, expected);
  };
  const Seq expected = current ? current->seq() : 0;
  stamps_.prepare(key, stamp);
  if (content.erase) return bus_.erase_if(key, expected) ? std::optional<Seq>(0) : std::nullopt;
  try {
    return put(content, expected);
  } catch (const Error& error) {
    if (error.code() != Errc::type_mismatch || !current) throw;
  }

  // The key was made anew with another type, and only an erase makes this bus forget the old one.
  // That has the least stamp it can, or it would beat the value if this bridge died between them.
  const Stamp erased = stamp_after(before.meta.stamp, std::nullopt, 0);
  stamps_.prepare(key, erased);
  if (!bus_.erase_if(key, expected)) return std::nullopt;
  stamps_.commit(key, {.stamp = erased, .incoming = {}});
  stamps_.prepare(key, stamp);
  try {
    return put(content, 0);
  } catch (const Error&) {
    // A publisher here holds the key to its type. Its value goes back, with the stamp that it had.
    if (before.is_stamped()) stamps_.prepare(key, before.meta.stamp);
    const std::optional<Seq> seq = put(envelopes_.content_of(*current), 0);
    if (seq && before.is_stamped()) {
      Metadata meta = before.meta;
      meta.seq = *seq;
      stamps_.commit(key, meta);
    }
    throw;
  }
}

}  // namespace latchbus::mqtt
