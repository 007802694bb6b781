#include "ledger.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/text.hpp"

namespace latchbus::mqtt {
namespace {

static_assert(sizeof(Record) == 64, "the records changed: raise the number in the ledger's name");

Bus open_records(const Bus& bus) {
  BusOptions options{.directory = bus.stats().directory};
  struct stat directory{};
  if (stat(options.directory.c_str(), &directory) == 0 && (directory.st_mode & S_IWGRP) != 0) {
    options.group = std::to_string(directory.st_gid);
  }
  // Named for this life of the bus. To another, every recorded key would seem to have been erased.
  return Bus::open("mqtt1-" + tools::hex_digits(bus.identity(), 16), options);
}

std::span<const std::byte> bytes_of(const Record& record) {
  return std::as_bytes(std::span(&record, 1));
}

}  // namespace

Stamp stamp_after(const Stamp& previous, EraseTime time, Hash hash) {
  Duration since_1970{};
  if (time) {
    since_1970 = std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - *time);
  }
  const auto time_ns = static_cast<std::uint64_t>(std::max(since_1970, Duration::zero()).count());
  return {std::max(time_ns, previous.time_ns + 1), hash};
}

Ledger::Ledger(const Bus& bus, std::string_view bridge_id)
    : bus_(bus), records_(open_records(bus)), self_(hash_of(tools::bytes_of(bridge_id))) {}

void Ledger::update(std::string_view key, const std::function<bool(Record&)>& change) {
  for (;;) {
    const std::optional<Value> stored = records_.get(key);
    Record record = stored ? stored->as<Record>() : Record{};
    if (!change(record)) return;
    if (records_.put_if(key, bytes_of(record), stored ? stored->seq() : 0)) return;
  }
}

Reading Ledger::reading_of(std::optional<Value> value, Record record) const {
  const bool settled = record.settled_by == self_;
  if (!settled) {
    record.source = Source::local;
    record.client_payload = 0;
  }
  return {std::move(value), record, settled};
}

Reading Ledger::read(std::string_view key, EraseTime erased_at) {
  Reading reading;
  update(key, [&](Record& record) {
    // The value is read after the record, so it is never the older of the two.
    reading = reading_of(bus_.get(key), record);
    if (reading.is_recorded()) return false;
    const std::optional<Value>& value = reading.value;
    const Hash hash = value ? value->hash() : 0;
    Record next{.stamp = record.incoming, .seq = value ? value->seq() : 0, .incoming = {}};
    if (record.incoming.time_ns == 0 || record.incoming.hash != hash) {
      next.stamp = stamp_after(record.stamp, value ? value->time() : erased_at, hash);
      next.incoming = record.incoming;
    }
    reading.record = record = next;
    reading.settled = false;
    return true;
  });
  return reading;
}

Reading Ledger::peek(std::string_view key) const {
  const std::optional<Value> stored = records_.get(key);
  return reading_of(bus_.get(key), stored ? stored->as<Record>() : Record{});
}

void Ledger::announce(std::string_view key, const Stamp& incoming) {
  update(key, [&](Record& record) {
    record.incoming = incoming;
    return true;
  });
}

void Ledger::settle(std::string_view key, Record record) {
  record.incoming = {};
  record.settled_by = self_;
  update(key, [&](Record& stored) {
    // Another bridge may have recorded a later version already.
    if (record.seq != 0 && stored.seq > record.seq) return false;
    stored = record;
    return true;
  });
}

void Ledger::settle_if_current(std::string_view key, const Stamp& stamp) {
  update(key, [&](Record& record) {
    if (record.stamp != stamp || record.settled_by == self_) return false;
    record = reading_of(std::nullopt, record).record;
    record.settled_by = self_;
    return true;
  });
}

void Ledger::raise(std::string_view key, const Stamp& rival) {
  update(key, [&](Record& record) {
    record.stamp.time_ns = std::max(record.stamp.time_ns, rival.time_ns + 1);
    record.settled_by = 0;
    return true;
  });
}

void Ledger::forget(std::string_view key) {
  const std::optional<Value> stored = records_.get(key);
  if (stored && !bus_.get(key)) records_.erase_if(key, stored->seq());
}

void Ledger::for_each_key(std::string_view pattern,
                          const std::function<void(const std::string&)>& visit) const {
  for (const Value& record : records_.list(pattern)) visit(std::string(record.key()));
}

}  // namespace latchbus::mqtt
