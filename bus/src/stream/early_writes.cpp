#include "stream/early_writes.hpp"

#include <algorithm>

#include <latchbus/topic.hpp>

#include "keys/history.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "stream/restoring.hpp"

namespace latchbus::detail {

EarlyWrites::EarlyWrites(Context& bus, Store& store, const Catalog& catalog)
    : bus_(bus), store_(store), control_(store.control()) {
  for (const StoredLog& log : catalog.logs) {
    if (log.options.pattern->empty()) continue;
    patterns_.emplace(store.find_log(log.id)->number(), *log.options.pattern);
  }
  for (const auto& [stream, pattern] : patterns_) control_.logs[stream].holder.store(bus.self());
}

EarlyWrites::~EarlyWrites() {
  for (const auto& [stream, pattern] : patterns_) {
    // [log lock] [sleep] The next holder, and whoever we wake, sees all that we appended.
    control_.logs[stream].holder.store(0);
    wake_listeners(bus_.channels, control_.logs[stream], stream);
  }
}

EarlyWrites::KeyWrites* EarlyWrites::find(std::string_view name) {
  if (const auto known = keys_.find(name); known != keys_.end()) return &known->second;
  KeyWrites key;
  for (const auto& [stream, pattern] : patterns_) {
    if (matches(pattern, name)) key.streams.push_back(stream);
  }
  return key.streams.empty() ? nullptr : &keys_.emplace(name, std::move(key)).first->second;
}

void EarlyWrites::copy_locked(const Key& key, KeyWrites& into) {
  const Seq seen = std::max(into.seen, key.base_seq());
  into.seen = key.seq();
  Version version = key.current();
  if (key.seq() <= seen || !version.was_written() || version.writer == kNoWriter) return;
  // All count as lost until they are appended, which is the truth if this process dies.
  control_.unlogged_writes.fetch_add((key.seq() - seen) * into.streams.size());

  const HistoryReader history(bus_.cache.hazards, key);
  std::vector<Write> newest_first;
  bool is_kept = true;
  for (Seq seq = key.seq(); is_kept && seq > seen; --seq) {
    const std::span<const std::byte> bytes = key.bytes_of(version);
    Write& write = newest_first.emplace_back(
        Write{seq, version, seq == key.base_seq() + 1, {bytes.begin(), bytes.end()}});
    is_kept = history.read(seq - 1, version);
    if (is_kept) write.follows_absence = !version.present();
  }
  std::move(newest_first.rbegin(), newest_first.rend(), std::back_inserter(into.writes));
}

void EarlyWrites::collect(std::string_view name) {
  KeyWrites* const into = find(name);
  if (into == nullptr) return;
  Target target{name};
  const auto copy = [&](Writer& writer, const Key& key) {
    // [route] The lock also waits out a writer that read the route before it was set.
    Status status = lock_key(bus_, writer, key);
    if (!status.ok()) return status;
    try {
      copy_locked(key, *into);
    } catch (...) {
      status = status_of_exception();
    }
    key.unlock();
    return status;
  };
  retry(bus_, {name}, [&] { return on_key(bus_, target, false, copy); });
}

void EarlyWrites::collect_all() {
  if (patterns_.empty()) return;
  const Segment& segment = bus_.cache.segment;
  for_each_key_page(segment, [&](std::uint32_t chunk) {
    for_each_key_in(segment, chunk, [&](const Key& key) {
      if (KeyName name; key.copy_name(name)) collect(name.view());
    });
  });
}

void EarlyWrites::renumber(std::string_view name, Seq base, Seq from, Seq to) noexcept {
  const auto found = keys_.find(name);
  if (found == keys_.end()) return;
  KeyWrites& key = found->second;
  // The versions that came after it was collected have gone with its history, but for the last.
  const Seq uncollected = from - std::clamp(key.seen, base, from);
  for (Write& write : key.writes) write.seq += to - from;
  key.seen = to - uncollected;
}

void EarlyWrites::replace(std::string_view name, Seq seq) noexcept {
  const auto found = keys_.find(name);
  if (found == keys_.end()) return;
  KeyWrites& key = found->second;
  control_.unlogged_writes.fetch_sub(key.writes.size() * key.streams.size());
  key.writes.clear();
  key.seen = seq;
}

void EarlyWrites::append_to(LogNumber stream, const Record& record, TypeId type) {
  try {
    require_saved_type(bus_, type);
    LogWriter& writer = *store_.writer_for(stream);
    writer.reserve(record.key.size(), record.bytes.size());
    writer.append(record);
    control_.unlogged_writes.fetch_sub(1);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays counted, and others may fit.
  }
}

void EarlyWrites::append(std::uint64_t earliest_ns) {
  collect_all();
  std::vector<std::pair<const Write*, const decltype(keys_)::value_type*>> all;
  for (const auto& key : keys_) {
    for (const Write& write : key.second.writes) all.emplace_back(&write, &key);
  }
  std::ranges::stable_sort(all, {}, [](const auto& each) { return each.first->version.time_ns; });

  const std::int64_t wall_lead_ns = wall_lead_over(now_ns).count();
  for (const auto& [write, key] : all) {
    const Version& version = write->version;
    const RecordKind put = write->follows_absence ? RecordKind::created : RecordKind::updated;
    const Record record{version.present() ? put : RecordKind::erased,
                        key->first,
                        write->bytes,
                        write->seq,
                        std::max(earliest_ns, control_.store_time(version.time_ns)),
                        static_cast<std::int64_t>(version.time_ns) + wall_lead_ns,
                        bus_.cache.types.tag(version.type),
                        version.writer};
    for (const LogNumber stream : key->second.streams) append_to(stream, record, version.type);
  }
}

}  // namespace latchbus::detail
