#include "stream/compaction.hpp"

#include <sys/statvfs.h>

#include "disk/archive.hpp"
#include "stream/appending.hpp"
#include "stream/upkeep.hpp"
#include "write.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kSlackBytes = std::uint64_t{1} << 20;

class Compaction {
 public:
  Compaction(Attachment& bus, const Log& log)
      : bus_(bus), log_(log), control_(bus.disk.archive().control()) {}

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
    for_each_stored_key(bus_.store.segment, [this](const Key& key) { save(key); });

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
    persevere(bus_, {"the stored keys"}, [&] {
      sync_if_due(bus_);
      return with_log(bus_, log_, step);
    });
  }

  void save(const Key& key) {
    KeyName name;
    if (!key.copy_name(name)) return;
    persevere(bus_, {name.view()}, [&]() -> Outcome {
      sync_if_due(bus_);  // This may be the thread that does so, and a compaction can take long.
      Writer* const writer = bus_.writers.mine();
      if (writer == nullptr) return Status::no_writer;
      // [route] The lock also waits out a writer that read the route before it was set.
      const Outcome locked = lock_key(bus_, *writer, key);
      if (!locked.ok()) return locked.status == Status::key_gone ? Status::done : locked;
      const Outcome saved = save_locked(key, name.view());
      key.unlock();
      return saved;
    });
  }

  Outcome save_locked(const Key& key, std::string_view name) noexcept {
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

  Attachment& bus_;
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

void compact(Attachment& bus) {
  Archive& archive = bus.disk.archive();
  HalfWord& wanted = archive.control().compaction_wanted;
  const std::uint32_t requests = wanted.load();
  if (const std::shared_ptr<const Log> log = archive.log_in(kKeysLog)) Compaction(bus, *log).run();
  replace_if(wanted, requests, 0);
}

void compact_if_due(Attachment& bus) {
  Archive& archive = bus.disk.archive();
  StoreControl& control = archive.control();
  const std::uint64_t live = control.live_key_bytes.load(kRelaxed);
  // It takes writers' locks, so it is left to writers: a stopped reader must delay none of them.
  const bool bloated = bus.disk.stores_keys.load(kRelaxed) &&
                       control.kept_key_bytes.load(kRelaxed) > 2 * live + kSlackBytes;
  if (!bloated && control.compaction_wanted.load() == 0) return;
  // Stored keys may not all be routed yet, and those that are not would be left out.
  if (control.unsettled.load() != 0) return;
  const ParticipantId other = control.compactor.load();
  if ((other != 0 && !bus.store.participants.is_gone(other)) ||
      !has_room_for(archive.disk(), live) || !replace_if(control.compactor, other, bus.self())) {
    return;
  }
  const struct Resign {
    StoreControl& control;
    ~Resign() { control.compactor.store(0); }
  } resign{control};
  compact(bus);
}

}  // namespace latchbus::detail
