#include "stream/compaction.hpp"

#include <unordered_map>

#include "log/store.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "stream/store_maintenance.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kSlackBytes = std::uint64_t{1} << 20;

class Compaction {
 public:
  Compaction(Context& bus, const Log& log)
      : bus_(bus), log_(log), control_(bus.store.get().control()) {}

  void run() {
    Offset start = 0;
    std::uint64_t kept_before = 0;
    under_lock([&](LogWriter& writer) {
      writer.start_segment();
      start = log_.last() + 1;
      kept_before = control_.kept_key_bytes.load(kRelaxed);
    });
    replace_records_before(start, kept_before);
  }

  /// For a disk with no room to copy every key, as after a compaction that was cut short. This
  /// copies only the keys that no later segment has. False if even those do not fit.
  bool free_oldest_segment() {
    const std::vector<Offset> segments = log_.files().segments();
    const auto second = std::ranges::upper_bound(segments, log_.first());
    if (second == segments.end() || *second > log_.slot().segment.load()) return false;

    const std::uint64_t kept = control_.kept_key_bytes.load(kRelaxed);
    std::uint64_t later_bytes = 0;
    LogCursor cursor(log_.files());
    for (Offset offset = *second, last = log_.last(); offset <= last; ++offset) {
      const Record* const record = log_.read(cursor, offset);
      if (record == nullptr) return true;  // Another compaction has finished.
      later_bytes += stored_bytes(record->key.size(), record->bytes.size());
      already_saved_[std::string(record->key)] = record->seq;
    }
    const auto needs_saving = [this](const Key& key, Seq seq) {
      KeyName name;
      return key.copy_name(name) && !is_saved(name.view(), seq);
    };
    if (!has_room_to_copy(log_.files().disk(), count_live_bytes(needs_saving))) return false;
    replace_records_before(*second, kept - std::min(kept, later_bytes));
    return true;
  }

 private:
  /// `dropped_bytes` is what those records add up to.
  void replace_records_before(Offset start, std::uint64_t dropped_bytes) {
    for_each_stored_key(bus_.cache.segment, [this](const Key& key) { save(key); });

    // Read last, so that it covers the erased keys that were dropped meanwhile.
    const Seq floor = std::max(floor_, bus_.header().setup.seq_floor.load());
    under_lock([&](LogWriter& writer) {
      writer.reserve(0, 0, RoomFor::compaction);
      writer.append({.kind = RecordKind::floor,
                     .seq = floor,
                     .time_ns = control_.store_now(),
                     .wall_ns = wall_now_ns()});
    });
    log_.flush();
    log_.drop_before(start);

    const std::uint64_t live_before = control_.live_key_bytes.load(kRelaxed);
    const std::uint64_t counted = count_live_bytes([](const Key&, Seq) { return true; });
    under_lock([&](LogWriter&) {
      const std::uint64_t kept = control_.kept_key_bytes.load(kRelaxed);
      control_.kept_key_bytes.store(kept - std::min(kept, dropped_bytes) + saved_bytes_, kRelaxed);
      // Keys that changed during the count may be in it or not. We err low, which costs one more
      // compaction. Erring high would leave dead weight on the disk for good.
      const std::uint64_t live = control_.live_key_bytes.load(kRelaxed);
      const std::uint64_t shrinkage = live_before - std::min(live_before, live);
      control_.live_key_bytes.store(counted - std::min(counted, shrinkage), kRelaxed);
    });
  }

  /// Retrying a write to a full disk would wait for this very compaction.
  void retry_locks(const Attempt& attempt, const std::function<Status()>& step) const {
    retry(bus_, attempt, [&] {
      sync_if_due(bus_);  // This may be the thread that does so, and a compaction can take long.
      const Status status = step();
      if (status.code == Status::store_failed) throw_status(bus_, status, attempt);
      return status;
    });
  }

  void under_lock(const std::function<void(LogWriter&)>& step) const {
    retry_locks({"the stored keys"}, [&] { return with_log(bus_, log_, step); });
  }

  [[nodiscard]] bool is_saved(std::string_view name, Seq seq) const {
    if (already_saved_.empty()) return false;
    const auto found = already_saved_.find(std::string(name));
    return found != already_saved_.end() && found->second == seq;
  }

  template <class Counts>
  [[nodiscard]] std::uint64_t count_live_bytes(const Counts& counts) const {
    std::uint64_t bytes = 0;
    for_each_stored_key(bus_.cache.segment, [&](const Key& key) {
      const std::size_t name_bytes = key.name_place().size;
      if (Snapshot last{}; key.read(last) && last.version.present() && counts(key, last.seq)) {
        bytes += stored_bytes(name_bytes, last.version.size());
      }
    });
    return bytes;
  }

  void save(const Key& key) {
    KeyName name;
    if (!key.copy_name(name)) return;
    retry_locks({name.view()}, [&]() -> Status {
      Writer* const writer = bus_.channels.writers.mine();
      if (writer == nullptr) return Status::no_writer;
      // [route] The lock also waits out a writer that read the route before it was set.
      const Status locked = lock_key(bus_, *writer, key);
      if (!locked.ok()) return locked.code == Status::key_gone ? Status::done : locked;
      const Status saved = save_locked(key, name.view());
      key.unlock();
      return saved;
    });
  }

  Status save_locked(const Key& key, std::string_view name) noexcept {
    const Version& version = key.current();
    if (!version.present()) {
      if (version.was_written()) floor_ = std::max(floor_, key.seq());
      return Status::done;
    }
    try {
      if (is_saved(name, key.seq())) return Status::done;
      require_saved_type(bus_, version.type);
    } catch (...) {
      return status_of_exception();
    }
    const Record record = record_of(bus_, key, name, key.seq(), RecordKind::created);
    const Status saved = try_append(bus_, log_, record, Dated::already, RoomFor::compaction);
    if (saved.ok()) saved_bytes_ += stored_bytes(name.size(), version.size());
    return saved;
  }

  Context& bus_;
  const Log& log_;
  StoreControl& control_;
  std::unordered_map<std::string, Seq> already_saved_;
  Seq floor_ = 0;
  std::uint64_t saved_bytes_ = 0;
};

/// Returns whether a whole compaction now has room.
bool make_room_to_compact(Context& bus, const Log& log) {
  StoreControl& control = bus.store.get().control();
  while (!has_room_to_copy(log.files().disk(), control.live_key_bytes.load(kRelaxed))) {
    const std::uint64_t start_ns = now_ns();
    if (start_ns < control.next_search_ns.load()) return false;
    if (Compaction(bus, log).free_oldest_segment()) continue;
    // Finding that out reads the log, so a disk that stays full costs at most 1% of a core.
    control.next_search_ns.store(start_ns + 100 * (now_ns() - start_ns));
    return false;
  }
  return true;
}

}  // namespace

void compact(Context& bus) {
  Store& store = bus.store.get();
  HalfWord& wanted = store.control().compaction_wanted;
  const std::uint32_t requests = wanted.load();
  if (const std::shared_ptr<const Log> log = store.log_in(kKeysLog)) Compaction(bus, *log).run();
  replace_if(wanted, requests, 0);
}

void compact_if_due(Context& bus) {
  Store& store = bus.store.get();
  StoreControl& control = store.control();
  const std::uint64_t live = control.live_key_bytes.load(kRelaxed);
  // It takes writers' locks, so it is left to writers: a stopped reader must delay none of them.
  const bool bloated = bus.store.stores_keys.load(kRelaxed) &&
                       control.kept_key_bytes.load(kRelaxed) > 2 * live + kSlackBytes;
  if (!bloated && control.compaction_wanted.load() == 0) return;
  // Stored keys may not all be routed yet, and those that are not would be left out.
  if (control.unsettled.load() != 0) return;
  const ParticipantId other = control.compactor.load();
  if ((other != 0 && !bus.cache.participants.is_gone(other)) ||
      !replace_if(control.compactor, other, bus.self())) {
    return;
  }
  const struct Resign {
    StoreControl& control;
    ~Resign() { control.compactor.store(0); }
  } resign{control};
  const std::shared_ptr<const Log> log = store.log_in(kKeysLog);
  if (!log || make_room_to_compact(bus, *log)) compact(bus);
}

bool compact_for_room(Context& bus) noexcept try {
  const StoreControl* const control = bus.store.control();
  if (control == nullptr || control->compaction_wanted.load() == 0) return false;
  bus.store.get().close_idle_writers(bus.self());
  compact_if_due(bus);
  for (Backoff backoff(bus.lock_timeout()); control->compaction_wanted.load() != 0;) {
    const ParticipantId other = control->compactor.load();
    if (other == 0 || bus.cache.participants.is_gone(other) || !backoff.wait()) break;
  }
  return control->compaction_wanted.load() == 0;
} catch (const std::exception&) {
  return false;
}

}  // namespace latchbus::detail
