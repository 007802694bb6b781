#include "stream/restoring.hpp"

#include <algorithm>
#include <unordered_map>

#include "data/pattern_set.hpp"
#include "keys/renumberings.hpp"
#include "log/log_cursor.hpp"
#include "log/stored_types.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "read/value_builder.hpp"
#include "stream/early_writes.hpp"

namespace latchbus::detail {
namespace {

/// The last record of each stored key.
struct StoredKeys {
  std::vector<std::shared_ptr<const Mapping>> mappings;  // Which the views are into.
  std::unordered_map<std::string_view, Record> latest;
  Seq floor = 0;
  std::uint64_t kept_bytes = 0;
};

StoredKeys read_keys(const Log& log, const Catalog& catalog) {
  PatternSet persisted;
  for (const TaggedPattern& each : catalog.persisted) persisted.add(each.pattern);
  StoredKeys keys;
  LogCursor cursor(log.files());
  for (Offset offset = log.first(), last = log.last(); offset <= last; ++offset) {
    const Record& record = *cursor.read(offset);
    keys.kept_bytes += stored_bytes(record.key.size(), record.bytes.size());
    if (record.kind == RecordKind::floor) keys.floor = std::max(keys.floor, record.seq);
    if (record.key.empty() || !persisted.takes(record.key)) continue;
    if (keys.mappings.empty() || keys.mappings.back() != cursor.mapping()) {
      keys.mappings.push_back(cursor.mapping());
    }
    keys.latest.insert_or_assign(record.key, record);
  }
  return keys;
}

class Restorer {
 public:
  Restorer(Context& bus, Store& store, EarlyWrites* early) noexcept
      : bus_(bus), store_(store), early_(early) {}

  /// False if the key then differs from the record.
  bool restore(const Record& record) {
    const TypeId type = type_for(record);
    Target target{record.key};
    Status status = Status::unmet;
    while (!status.ok()) {
      // Restoring discards the key's history, so its versions are copied first.
      if (early_ != nullptr) early_->collect(record.key);
      status = retry(bus_, {record.key, record.bytes.size(), type}, [&] {
        return on_key(bus_, target, true, [&](Writer& writer, const Key& key) {
          return try_restore(writer, key, record, type);
        });
      });
    }
    return status.seq == record.seq;
  }

 private:
  TypeId type_for(const Record& record) {
    if (record.type == 0) return 0;
    const auto [known, is_new] = types_.try_emplace(record.type, 0);
    if (const std::optional<Schema> schema =
            is_new ? load_named_type(store_.disk(), record.type) : std::nullopt) {
      known->second = register_type(bus_, record.key, TypeInfo(*schema));
    }
    return known->second;
  }

  /// `unmet` if the key changed meanwhile.
  Status try_restore(Writer& writer, const Key& key, const Record& record, TypeId type) noexcept {
    Snapshot live{};
    if (!key.read(live)) return Status::key_gone;
    // With no writer, a version is from an earlier try.
    const bool is_restored = live.version.was_written() && live.version.writer == kNoWriter;
    const bool is_default = live.version.if_absent && live.seq == key.base_seq() + 1;
    const bool gives_way = record.kind != RecordKind::erased &&
                           (is_default || (is_restored && !live.version.present()));
    if (live.version.was_written() && !gives_way) {
      if (live.seq > record.seq || (live.seq == record.seq && is_restored)) {
        return Status::done_at(live.seq);
      }
      const Status moved = renumber(writer, key, live, record.seq + 1);
      if (moved.ok() && early_ != nullptr)
        early_->renumber(record.key, key.base_seq(), live.seq, moved.seq);
      return moved;
    }
    // A key changes its type only while it is absent, so such a default is erased first.
    const bool erases_default =
        live.version.present() && !bus_.cache.types.same(live.version.type, type);
    CopiedDraft draft(bus_, type, record.bytes);
    if (record.kind != RecordKind::erased && !erases_default) {
      if (const Status copied = draft.copy(); !copied.ok()) return copied;
    }
    draft.version.writer = kNoWriter;
    draft.version.time_ns = std::min(store_.control().bus_time(record.time_ns), now_ns());
    const Status status =
        commit_restored(bus_, writer, key, draft, live.seq, erases_default ? 0 : record.seq);
    if (status.ok() && early_ != nullptr) early_->replace(record.key, status.seq);
    return status.ok() && erases_default ? Status::unmet : status;
  }

  Status renumber(Writer& writer, const Key& key, const Snapshot& live, Seq least) noexcept {
    const ScopedHazardPointer hazard(bus_.cache.hazards, live.version.block());
    if (!key.is_current(live)) return Status::unmet;  // [hazard]
    CopiedDraft draft(bus_, live.version.type, key.bytes_of(live.version));
    if (live.version.present()) {
      if (const Status copied = draft.copy(); !copied.ok()) return copied;
    }
    if (!key.is_current(live)) return Status::unmet;  // No hazard pointer keeps a small value.
    draft.version.writer = live.version.writer;
    draft.version.time_ns = live.version.time_ns + 1;
    return commit_restored(bus_, writer, key, draft, live.seq, least);
  }

  Context& bus_;
  Store& store_;
  EarlyWrites* early_;
  std::unordered_map<TypeTag, TypeId> types_;
};

}  // namespace

bool restore_keys(Context& bus, Store& store, const Catalog& catalog, EarlyWrites* early) {
  const std::shared_ptr<const Log> log = store.log_in(kKeysLog);
  if (!log) return true;
  const StoredKeys keys = read_keys(*log, catalog);
  // Keys are made several times faster in the order of their names.
  std::vector<const Record*> records;
  records.reserve(keys.latest.size());
  for (const auto& [name, record] : keys.latest) records.push_back(&record);
  std::ranges::sort(records, {}, [](const Record* record) { return record->key; });

  if (early != nullptr && !records.empty()) {  // The bus was running, so it may have subscribers.
    in_slices(bus, {"the stored keys"}, [&](Slice& slice) {
      return expect_renumberings(bus.cache.setup, records.size(), slice) ? Status::done
                                                                         : Status::no_room;
    });
  }
  Restorer restorer(bus, store, early);
  bool in_step = true;
  std::uint64_t live_bytes = 0;
  for (const Record* const record : records) {
    in_step = restorer.restore(*record) && in_step;
    if (record->kind != RecordKind::erased) {
      live_bytes += stored_bytes(record->key.size(), record->bytes.size());
    }
  }
  // Last, or it would raise the numbers of the keys that were just made.
  in_setup(bus, {"the stored keys"}, [&] {
    raise_to(bus.header().setup.seq_floor, keys.floor);
    return Status::done;
  });
  store.control().live_key_bytes.store(live_bytes);
  store.control().kept_key_bytes.store(keys.kept_bytes);
  return in_step;
}

bool has_unrestored_stored_keys(const Context& bus) noexcept {
  bool found = false;
  for_each_stored_key(bus.cache.segment, [&](const Key& key) {
    // [route] A writer that has the lock may have read the route before it was set.
    Snapshot last{};
    found = found || key.holder() != 0 || (key.read(last) && last.version.writer != kNoWriter);
  });
  return found;
}

}  // namespace latchbus::detail
