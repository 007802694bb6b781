// The mirror's way in: from packets and indexes to writes on the bus.
#include <utility>

#include "common/text.hpp"
#include "mqtt/keys/mirror.hpp"

namespace latchbus::mqtt {
namespace {

/// Calls `attempt` again for as long as a local write gets in its way.
Written until_not_overtaken(StampTable& stamps, const auto& attempt) {
  const auto guard = stamps.lock();
  Written written = Written::overtaken;
  while (written == Written::overtaken) written = attempt();
  return written;
}

Metadata streamed_after(const Reading& before, const Content& content) {
  return {.stamp = stamp_after(before.meta.stamp, write_time(Clock::now()), content.hash()),
          .source = Source::transient};
}

void add_to(Transaction& transaction, const StreamedWrite& write, const Reading& before) {
  const auto& [key, content] = write;
  transaction.expect(key, before.value ? before.seq : 0);
  if (content.erase) {
    transaction.erase(key);
  } else if (content.schema) {
    transaction.put_as(key, *content.schema, tools::bytes_of(content.bytes));
  } else {
    transaction.put(key, content.bytes);
  }
}

}  // namespace

Written Mirror::receive(const std::string& key, const Packet& packet, bool replayed) {
  const std::optional<Stamp> stamp = stamp_of(packet);
  return until_not_overtaken(stamps_, [&] {
    return stamp ? receive_stamped(key, packet, *stamp, replayed)
                 : receive_unstamped(key, packet, replayed);
  });
}

Written Mirror::receive_streamed(const std::string& key, const Content& content) {
  return until_not_overtaken(stamps_, [&] {
    const Reading before = look(key);
    return apply(key, before, content, streamed_after(before, content), false);
  });
}

Written Mirror::receive_transaction(std::span<const StreamedWrite> writes,
                                    const std::function<void(const StreamedWrite&)>& prepare) {
  return until_not_overtaken(stamps_, [&] { return apply_transaction(writes, prepare); });
}

Written Mirror::receive_stamped(const std::string& key, const Packet& packet, const Stamp& stamp,
                                bool replayed) {
  const Reading before = look(key);
  const Metadata& held = before.meta;
  const std::string* origin = packet.property(kOriginProperty);
  const bool ours = origin != nullptr && *origin == options_.id;
  const bool is_old = replayed || packet.property(kResentProperty) != nullptr;
  // The stamp that we gave a stock client's message means nothing to others: this one came later.
  const bool follows_client =
      held.source == Source::client || (held.source == Source::transient && !replayed);

  if (stamp < held.stamp && (!follows_client || stamp.time_ns < kFirstWriteTime)) {
    resend(key);
    return Written::done;
  }
  if (stamp == held.stamp) {
    confirm(key, stamp, ours);
    return Written::done;
  }
  if ((is_old || is_pending(key)) && keep_default(key, before, stamp)) return Written::done;

  const Content content = envelopes_.unwrap(key, packet, before.value);
  if (content.hash() != stamp.hash) throw std::runtime_error("its bytes do not match its stamp");
  const Written written = apply(key, before, content,
                                {.stamp = stamp,
                                 .entry_point = entry_point_of(packet),
                                 .source = ours ? Source::local : Source::bridge},
                                is_old);
  if (written == Written::done && ours) confirm(key, stamp, ours);
  return written;
}

Written Mirror::receive_unstamped(const std::string& key, const Packet& packet, bool replayed) {
  const Reading before = look(key);
  // Ours will reach the broker after it. But a default that has not left yet gives way.
  if (is_pending(key) && (!before.meta.is_default || entries_.at(key).state == State::sent)) {
    if (!replayed) ++conflated_;
    return Written::done;
  }
  const Hash payload = hash_of(tools::bytes_of(packet.payload));
  if (replayed && payload == before.meta.client_payload) return Written::done;

  const Content content = envelopes_.unwrap(key, packet, before.value);
  const Metadata meta{
      .stamp = stamp_after(before.meta.stamp, write_time(Clock::now()), content.hash()),
      .entry_point = entry_point(options_.id, packet.topic),
      .client_payload = packet.retain ? payload : before.meta.client_payload,
      .source = packet.retain ? Source::client : Source::transient};
  const Written written = apply(key, before, content, meta, replayed);
  // A stock client leaves no tombstone, so we leave one for the bridges that are away.
  if (written == Written::done && content.erase && before.value) confirm(key, meta.stamp, true);
  return written;
}

/// A default loses to every value. But after an erase the key was absent everywhere, so a default
/// that was written later stands.
bool Mirror::keep_default(const std::string& key, const Reading& held, const Stamp& rival) {
  if (!held.meta.is_default || !held.value || !rival.is_erase() ||
      rival.time_ns < kFirstWriteTime || rival.time_ns > write_time(held.value->time())) {
    return false;
  }
  stamps_.raise(key, rival);
  look(key);
  return true;
}

bool Mirror::compare(const std::string& key, const Stamp& listed) {
  if (!takes(key)) return false;
  const Reading held = look(key);
  if (listed < held.meta.stamp.redacted()) return false;
  if (listed == held.meta.stamp.redacted()) {
    const auto entry = entries_.find(key);
    if (entry != entries_.end() && entry->second.state != State::stale) {
      confirm(key, held.meta.stamp, false);
    }
    return false;
  }
  return !listed.is_erase() || held.value || !apply_tombstone(key, listed);
}

bool Mirror::load_own_entry(const std::string& key, PageNumber page, const Listed& listed) {
  if (!sends(key)) return false;
  const Stamp held = look(key).meta.stamp;
  if (listed.stamp >= held.redacted() || is_pending(key)) index_.load(page, listed);
  if (listed.stamp == held.redacted()) {
    confirm(key, held, /*ours=*/true);
  } else if (listed.stamp.is_erase() && held == Stamp{}) {
    // From before a reboot. It takes its turn to be forgotten, like any other.
    tombstones_.push(key);
  }
  return listed.stamp > held.redacted() && compare(key, listed.stamp);
}

bool Mirror::apply_tombstone(const std::string& key, const Stamp& stamp) {
  const Written written = until_not_overtaken(stamps_, [&] {
    const Reading before = look(key);
    if (stamp <= before.meta.stamp || keep_default(key, before, stamp)) return Written::done;
    return apply(key, before, {.bytes = {}, .schema = {}, .erase = true},
                 {.stamp = stamp, .source = Source::bridge}, true);
  });
  return written == Written::done;
}

/// Makes the bus, the stamp table and the entry agree with what came from the broker. `before` must
/// be read under the same lock.
Written Mirror::apply(const std::string& key, const Reading& before, const Content& content,
                      Metadata meta, bool only_if_different) {
  meta.seq = before.seq;
  if (!((only_if_different || content.erase) && envelopes_.is_same(content, before.value))) {
    std::optional<Seq> seq;
    Written status = Written::overtaken;
    try {
      seq = write(key, content, meta, before);
    } catch (const Error& error) {
      status = report_failure(key, content.bytes.size(), error);
    }
    if (!seq) {
      stamps_.abort();
      return status;
    }
    meta.seq = *seq;
    ++received_;
  }

  stamps_.commit(key, meta);
  note_applied(key, content.erase, meta);
  return Written::done;
}

Written Mirror::apply_transaction(std::span<const StreamedWrite> writes,
                                  const std::function<void(const StreamedWrite&)>& prepare) {
  std::vector<StampTable::Change> changes;
  std::size_t bytes = 0;
  for (const StreamedWrite& write : writes) bytes += write.content.bytes.size();
  Transaction transaction = bus_.transaction();
  try {
    for (const StreamedWrite& write : writes) {
      const Reading before = look(write.key);
      if (write.content.erase && !before.value) continue;
      if (changes.empty()) prepare(write);
      add_to(transaction, write, before);
      changes.push_back({write.key, streamed_after(before, write.content)});
    }
    stamps_.prepare(changes);
    if (!transaction.commit()) {
      stamps_.abort();
      return Written::overtaken;
    }
  } catch (const Error& error) {
    stamps_.abort();
    return report_failure(writes.empty() ? "" : writes.front().key, bytes, error);
  }
  for (auto& [key, meta] : changes) meta.seq = transaction.seq(key);
  stamps_.commit(changes);
  for (const auto& [key, meta] : changes)
    note_applied(std::string(key), meta.stamp.is_erase(), meta);
  received_ += changes.size();
  return Written::done;
}

void Mirror::note_applied(const std::string& key, bool is_erase, const Metadata& meta) {
  full_key_.clear();
  tombstones_.remove(key);
  if (is_erase) tombstones_.push(key);
  if (sends(key)) {
    Entry& entry = entries_[key];
    entry.stamp = meta.stamp;
    entry.next_seq = is_erase ? 0 : meta.seq + 1;
    entry.local = meta.source == Source::local;
    entry.shared = entry.is_on_broker = true;
    set_state(key, entry, State::synced);
    const std::string topic = options_.topic_of(key);
    if (lists_all_ && meta.source == Source::bridge) {
      index_.note(topic, meta.stamp);
    } else if (meta.source != Source::transient && index_.find(topic) != meta.stamp.redacted()) {
      index_.drop(topic, is_erase);
    }
  }
}

Written Mirror::report_failure(const std::string& key, std::size_t bytes, const Error& error) {
  if (error.code() == Errc::removed) throw Error(error);
  Written status = Written::impossible;
  if (error.code() == Errc::exclusive) status = Written::not_yet;
  if (error.code() == Errc::busy || error.code() == Errc::io ||
      (error.code() == Errc::full && bytes < capacity_bytes_ / 2)) {
    status = Written::no_room;
    if (std::exchange(full_key_, key) == key) return status;  // It is tried many times a second.
  }
  health_.problem("cannot take " + tools::quote(key) + ": " + error.what());
  return status;
}

bool Mirror::has_publisher(const std::string& key) const {
  return std::ranges::count(bus_.stats().publishers, key, &PublisherStats::key) != 0;
}

/// Returns the new number. Empty if a local write got there first.
std::optional<Seq> Mirror::write(const std::string& key, const Content& content,
                                 const Metadata& meta, const Reading& before) {
  const std::optional<Value>& current = before.value;
  const auto put = [&](const Content& what, Seq expected) -> std::optional<Seq> {
    if (!what.schema) return bus_.put_if(key, what.bytes, expected);
    return bus_.put_as_if(key, *what.schema, tools::bytes_of(what.bytes), expected);
  };
  const Seq expected = current ? current->seq() : 0;
  stamps_.prepare(key, meta);
  if (content.erase)
    return bus_.erase_if(key, expected) ? std::optional(expected + 1) : std::nullopt;
  try {
    return put(content, expected);
  } catch (const Error& error) {
    if (error.code() != Errc::type_mismatch || !current || has_publisher(key)) throw;
  }

  // The key was made anew with another type, and only an erase makes this bus forget the old one.
  // That has the least stamp it can, or it would beat the value if this bridge died between them.
  const Metadata erased{.stamp = {before.meta.stamp.time_ns + 1, 0}, .seq = expected + 1};
  stamps_.prepare(key, erased);
  if (!bus_.erase_if(key, expected)) return std::nullopt;
  stamps_.commit(key, erased);
  stamps_.prepare(key, meta);
  try {
    return put(content, 0);
  } catch (const Error&) {
    // A publisher holds the key to its type after all. The value goes back, with its stamp.
    Metadata restored = before.meta;
    if (before.is_stamped()) stamps_.prepare(key, restored);
    const std::optional<Seq> seq = put(envelopes_.content_of(*current), 0);
    restored.seq = seq.value_or(0);
    if (seq && before.is_stamped()) stamps_.commit(key, restored);
    throw;
  }
}

}  // namespace latchbus::mqtt
