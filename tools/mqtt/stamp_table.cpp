#include "stamp_table.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

static_assert(sizeof(Metadata) == 64,
              "the metadata changed: raise the number in the stamp table's name");

Metadata version_of(const std::optional<Value>& value, const Stamp& stamp) {
  return {.stamp = stamp, .seq = value ? value->seq() : 0, .incoming = {}};
}

}  // namespace

Bus open_stamp_bus(const Bus& bus) {
  BusOptions options{.directory = bus.stats().directory};
  struct stat directory{};
  if (stat(options.directory.c_str(), &directory) == 0 && (directory.st_mode & S_IWGRP) != 0) {
    options.group = std::to_string(directory.st_gid);
  }
  // Named for this life of the bus. To another, every stamped key would seem to have been erased.
  return Bus::open("mqtt1-" + tools::hex_digits(bus.identity(), 16), options);
}

Stamp stamp_after(const Stamp& previous, EraseTime time, Hash hash) {
  Duration since_1970{};
  if (time) {
    since_1970 = std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - *time);
  }
  const auto time_ns = static_cast<std::uint64_t>(std::max(since_1970, Duration::zero()).count());
  return {std::max(time_ns, previous.time_ns + 1), hash};
}

StampTable::StampTable(Bus bus, Bus table, std::string_view bridge_id)
    : bus_(std::move(bus)),
      table_(std::move(table)),
      lock_(table_.stats().directory),
      self_(hash_of(tools::bytes_of(bridge_id))) {}

Metadata StampTable::load(std::string_view key) const {
  const std::optional<Value> stored = table_.get(key);
  return stored ? stored->as_unchecked<Metadata>() : Metadata{};
}

void StampTable::store(std::string_view key, const Metadata& meta) {
  table_.put(key, std::as_bytes(std::span(&meta, 1)));
}

/// Waits for a prepared write to be committed, and does that itself if the writer has died.
Metadata StampTable::recover(std::string_view key) {
  const auto guard = lock();
  Metadata meta = load(key);
  const Stamp incoming = std::exchange(meta.incoming, {});
  if (incoming == Stamp{}) return meta;

  const std::optional<Value> value = bus_.get(key);
  if (!Reading{value, meta}.is_stamped() && incoming.hash == (value ? value->hash() : 0)) {
    meta = version_of(value, incoming);
  }
  store(key, meta);
  return meta;
}

Reading StampTable::reading_of(std::optional<Value> value, Metadata meta) const {
  const bool synced = meta.synced_by == self_;
  if (!synced) {
    meta.source = Source::local;
    meta.client_payload = 0;
  }
  return {std::move(value), meta, synced};
}

Reading StampTable::read(std::string_view key, EraseTime erased_at) {
  if (Reading reading = peek(key); reading.is_stamped()) return reading;
  const auto guard = lock();
  Reading reading = peek(key);
  if (reading.is_stamped()) return reading;

  const std::optional<Value>& value = reading.value;
  const Stamp& previous = reading.meta.stamp;
  const Metadata meta =
      version_of(value, value ? stamp_after(previous, value->time(), value->hash())
                              : stamp_after(previous, erased_at, 0));
  store(key, meta);
  return {std::move(reading.value), meta};
}

Reading StampTable::peek(std::string_view key) {
  Metadata meta = load(key);
  if (meta.incoming != Stamp{}) meta = recover(key);
  // The value is read after the metadata, so it is never the older of the two.
  return reading_of(bus_.get(key), meta);
}

void StampTable::prepare(std::string_view key, const Stamp& incoming) {
  Metadata meta = load(key);
  meta.incoming = incoming;
  store(key, meta);
}

void StampTable::commit(std::string_view key, Metadata meta) {
  meta.incoming = {};
  meta.synced_by = self_;
  store(key, meta);
}

void StampTable::mark_synced(std::string_view key, const Stamp& stamp) {
  const auto guard = lock();
  const Reading reading = peek(key);
  if (reading.meta.stamp == stamp && !reading.synced) commit(key, reading.meta);
}

void StampTable::raise(std::string_view key, const Stamp& rival) {
  const auto guard = lock();
  Metadata meta = peek(key).meta;
  meta.stamp.time_ns = std::max(meta.stamp.time_ns, rival.time_ns + 1);
  meta.synced_by = 0;
  store(key, meta);
}

void StampTable::forget(std::string_view key) {
  const auto guard = lock();
  if (!bus_.get(key)) table_.erase(key);
}

void StampTable::for_each_key(std::string_view pattern,
                              const std::function<void(const std::string&)>& visit) const {
  for (const Value& meta : table_.list(pattern)) visit(std::string(meta.key()));
}

}  // namespace latchbus::mqtt
