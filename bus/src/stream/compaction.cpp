#include "stream/compaction.hpp"

#include <sys/statvfs.h>

#include "log/store.hpp"
#include "publish/write.hpp"
#include "stream/append.hpp"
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
    std::uint64_t live_before = 0;
    under_lock([&](LogWriter& writer) {
      writer.start_segment();
      start = log_.last() + 1;
      kept_before = control_.kept_key_bytes.load(kRelaxed);
      live_before = control_.live_key_bytes.load(kRelaxed);
    });
    for_each_stored_key(bus_.cache.segment, [this](const Key& key) { save(key); });

    // Read last, so that it covers the erased keys that were dropped meanwhile.
    const Seq floor = std::max(floor_, bus_.header().setup.seq_floor.load());
    append_alone(bus_, log_, {.kind = RecordKind::floor, .seq = floor});
    log_.flush();
    log_.drop_before(start);
    under_lock([&](LogWriter&) {
      const std::uint64_t kept = control_.kept_key_bytes.load(kRelaxed);
      control_.kept_key_bytes.store(kept - std::min(kept, kept_before) + saved_bytes_, kRelaxed);
      // Keys may have grown since they were saved, which must not look like dead weight.
      const std::uint64_t live = control_.live_key_bytes.load(kRelaxed);
      control_.live_key_bytes.store(saved_bytes_ + live - std::min(live, live_before), kRelaxed);
    });
  }

 private:
  void under_lock(const std::function<void(LogWriter&)>& step) const {
    retry(bus_, {"the stored keys"}, [&] {
      sync_if_due(bus_);
      return with_log(bus_, log_, step);
    });
  }

  void save(const Key& key) {
    KeyName name;
    if (!key.copy_name(name)) return;
    retry(bus_, {name.view()}, [&]() -> Status {
      sync_if_due(bus_);  // This may be the thread that does so, and a compaction can take long.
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
    return with_log(bus_, log_, [&](LogWriter& writer) {
      require_saved_type(bus_, version.type);
      writer.reserve(name.size(), version.size());
      writer.append(record_of(bus_, key, name, key.seq(), RecordKind::created));
      saved_bytes_ += stored_bytes(name.size(), version.size());
    });
  }

  Context& bus_;
  const Log& log_;
  StoreControl& control_;
  Seq floor_ = 0;
  std::uint64_t saved_bytes_ = 0;
};

/// One that ran out of disk would only have taken what publishers had left.
bool has_room_for(const Disk& disk, std::uint64_t bytes) {
  struct statvfs found{};
  return fstatvfs(disk.root().descriptor(), &found) != 0 || found.f_blocks == 0 ||
         found.f_bavail * found.f_frsize >= bytes + bytes / 8 + 2 * kPageBytes;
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
  if ((other != 0 && !bus.cache.participants.is_gone(other)) || !has_room_for(store.disk(), live) ||
      !replace_if(control.compactor, other, bus.self())) {
    return;
  }
  const struct Resign {
    StoreControl& control;
    ~Resign() { control.compactor.store(0); }
  } resign{control};
  compact(bus);
}

}  // namespace latchbus::detail
