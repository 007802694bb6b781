#include "mqtt/keys/stamp_table.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "common/text.hpp"
#include "mqtt/write_intent.hpp"

namespace latchbus::mqtt {
namespace {

/// Holds a `Prepared` and its key for each key that is being written, with a NUL between them. The
/// lock allows only one write or transaction at a time.
constexpr std::string_view kPreparedKey = "latchbus/prepared";

struct Prepared {
  Metadata meta;
  WriteIntent intent;
};
static_assert(sizeof(Prepared) == 88,
              "the layout changed: raise the number in the state bus's name");

/// No version has this number, so the key's present one seems to be a later, local write.
constexpr Seq kReplaced = std::numeric_limits<Seq>::max();

}  // namespace

StampTable::StampTable(Bus bus, Bus table, std::string_view bridge_id)
    : bus_(std::move(bus)),
      table_(std::move(table)),
      lock_(table_.stats().directory),
      self_(hash_of(tools::bytes_of(bridge_id))) {}

/// Waits for a prepared write to be committed, and does that itself if the writer has died.
void StampTable::recover() {
  const auto guard = lock();
  const Value stored = table_.get(kPreparedKey).value();
  if (stored.size() == 0) return;
  for (std::string_view rest = tools::chars_of(stored.bytes()); !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find('\0', sizeof(Prepared)));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    auto [prepared, key] = unpack<Prepared>(tools::bytes_of(entry));
    if (prepared.intent.result(bus_, key) == WriteIntent::Result::absent) continue;
    const LastWrite last = bus_.last_write(key).value_or(LastWrite{});
    prepared.meta.seq = last.writer == prepared.intent.writer ? last.seq : kReplaced;
    table_.put(key, pack(prepared.meta));
  }
  table_.put(kPreparedKey, "");
}

Reading StampTable::peek(std::string_view key) {
  if (const auto prepared = table_.get(kPreparedKey); prepared && prepared->size() != 0) recover();
  const std::optional<Value> stored = table_.get(key);
  Metadata meta = stored ? unpack<Metadata>(stored->bytes()).first : Metadata{};
  const bool synced = meta.synced_by == self_;
  if (!synced) {
    meta.source = Source::local;
    meta.client_payload = 0;
  }
  // The value is read after the metadata, so it is never the older of the two.
  const Seq last = bus_.last_write(key).value_or(LastWrite{}).seq;
  std::optional<Value> value = bus_.get(key);
  const Seq seq = value ? value->seq() : last;
  return {std::move(value), seq, meta, synced};
}

Reading StampTable::read(std::string_view key, bool defaults_yield) {
  if (Reading reading = peek(key); reading.is_stamped()) return reading;
  const auto guard = lock();
  Reading reading = peek(key);
  if (reading.is_stamped()) return reading;

  const std::optional<Value>& value = reading.value;
  const std::optional<LastWrite> last = bus_.last_write(key);
  Metadata meta{.stamp = {}, .seq = reading.seq};
  // An erase that the bus has forgotten counts as just after the version that it erased.
  std::uint64_t time_ns = last ? write_time(last->time) : 0;
  if (value) {
    meta.is_default = defaults_yield && last && last->seq == value->seq() && last->if_absent;
    time_ns = meta.is_default ? default_time(value->time()) : write_time(value->time());
  }
  meta.stamp = stamp_after(reading.meta.stamp, time_ns, value ? value->hash() : 0);
  table_.put(key, pack(meta));
  return {std::move(reading.value), reading.seq, meta};
}

void StampTable::prepare(std::string_view key, const Metadata& meta) {
  prepare(std::array{Change{key, meta}});
}

void StampTable::commit(std::string_view key, const Metadata& meta) {
  commit(std::array{Change{key, meta}});
}

void StampTable::prepare(std::span<const Change> changes) {
  std::string entries;
  for (auto [key, meta] : changes) {
    meta.synced_by = self_;
    if (!entries.empty()) entries += '\0';
    entries += pack(Prepared{meta, WriteIntent::of(bus_, key, meta.stamp.hash)}, key);
  }
  table_.put(kPreparedKey, entries);
  prepared_ = true;
}

void StampTable::commit(std::span<const Change> changes) {
  for (auto [key, meta] : changes) {
    meta.synced_by = self_;
    table_.put(key, pack(meta));
  }
  abort();
}

void StampTable::abort() {
  if (std::exchange(prepared_, false)) table_.put(kPreparedKey, "");
}

void StampTable::mark_synced(std::string_view key, const Stamp& stamp) {
  const auto guard = lock();
  const Reading reading = peek(key);
  if (reading.meta.stamp == stamp && !reading.synced) commit(key, reading.meta);
}

void StampTable::raise(std::string_view key, const Stamp& rival) {
  const auto guard = lock();
  Metadata meta = peek(key).meta;
  meta.stamp = stamp_after(rival, meta.stamp.time_ns, meta.stamp.hash);
  meta.synced_by = 0;
  table_.put(key, pack(meta));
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
