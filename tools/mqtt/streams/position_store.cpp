#include "mqtt/streams/position_store.hpp"

#include <algorithm>
#include <utility>

#include <latchbus/topic.hpp>

#include "mqtt/write_intent.hpp"

namespace latchbus::mqtt {
namespace {

constexpr const char* kCheckpoints = "latchbus/received/#";

/// The key that is about to be written follows it, if there is one.
struct Entry {
  Position present;
  Position next{};
  WriteIntent intent{};
  WallClock::time_point prepared_at{};
};
static_assert(sizeof(Entry) == 80, "the layout changed: raise the number in the state bus's name");

/// A consumer may have erased the key already. Then a stream that takes the key shows whether the
/// write happened, unless it has dropped messages from that time.
bool was_written(Bus& bus, const Entry& entry, const std::string& key) {
  const WriteIntent::Result result = entry.intent.result(bus, key);
  if (result == WriteIntent::Result::current) return true;
  for (const StreamInfo& info : bus.streams()) {
    const std::string pattern = info.options.pattern.value_or("");
    if (pattern.empty() || !matches(pattern, key)) continue;
    StreamReader reader =
        bus.stream(info.name, {.create = false}).read(From::at(entry.prepared_at));
    std::optional<Message> message = reader.try_next();
    const bool is_whole = info.first == 1 || (message && message->offset() > info.first);
    for (; message; message = reader.try_next()) {
      if (message->writer() == entry.intent.writer && message->key() == key &&
          message->hash() == entry.intent.hash) {
        return true;
      }
    }
    if (is_whole) return false;
  }
  return result == WriteIntent::Result::replaced;
}

}  // namespace

PositionStore::PositionStore(Bus bus, Bus state, const std::string& bridge_id)
    : bus_(std::move(bus)),
      state_(std::move(state)),
      prefix_("latchbus/received/" + bridge_id + '/') {}

PositionStore::Positions PositionStore::load() {
  Positions positions;
  for (const Value& value : bus_.list(prefix_ + "+/+")) {
    positions[std::string(value.key().substr(prefix_.size()))] = Position::parse(value.text());
  }
  for (const Value& value : state_.list(prefix_ + "+/+")) {
    const auto [entry, key] = unpack<Entry>(value.bytes());
    positions[std::string(value.key().substr(prefix_.size()))] =
        !key.empty() && was_written(bus_, entry, key) ? entry.next : entry.present;
  }
  for (const auto& [stream, position] : positions) store(stream, position);
  return positions;
}

void PositionStore::prepare(const std::string& stream, const Position& present,
                            const Position& next, const std::string& key, Hash hash) {
  const Entry entry{present, next, WriteIntent::of(bus_, key, hash), WallClock::now()};
  state_.put(prefix_ + stream, pack(entry, key));
}

void PositionStore::store(const std::string& stream, const Position& position) {
  state_.put(prefix_ + stream, pack(Entry{position}));
}

void PositionStore::checkpoint(const Positions& positions) {
  const std::vector<std::string> persisted = bus_.persisted();
  if (persisted.empty() && bus_.streams().empty()) return;  // A reboot keeps nothing anyway.
  if (std::ranges::count(persisted, kCheckpoints) == 0) bus_.persist(kCheckpoints);
  bus_.sync();  // A position must never be on the disk before its messages.
  for (const auto& [stream, position] : positions) bus_.put(prefix_ + stream, position.text());
  bus_.sync();
}

}  // namespace latchbus::mqtt
