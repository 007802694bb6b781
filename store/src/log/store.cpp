#include "log/store.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <fstream>

#include "base/messages.hpp"

namespace latchbus::detail {
namespace {

/// After a power cut, where such a bus says that a log ends may lie before records that were
/// synced.
void require_same_boot(const Segment& segment, const StoreControl& control) {
  if (control.boot == BootId{}) return;
  if (const BootId now = boot_id_for(segment); now == BootId{} || now == control.boot) return;
  fail(Errc::conflict, "bus ", in_quotes(segment.name()), " is on a disk, and is from before the ",
       "machine was restarted, so its store must be recovered. Destroy the bus, which leaves the ",
       "stored data, and open it again. Keep buses in memory, as in /dev/shm");
}

Disk open_own_store(const Segment& segment, const StoreControl& control,
                    const std::filesystem::path& path) {
  require_same_boot(segment, control);
  struct stat found{};
  const bool seen = stat(path.c_str(), &found) == 0;
  if (seen && found.st_dev == control.device.load() && found.st_ino == control.inode.load()) {
    return {path, segment.directory().group()};
  }
  const std::filesystem::path own = control.path.data();
  if (path != own) {
    fail(Errc::conflict, "bus ", in_quotes(segment.name()), " has its store in ", own, ", not in ",
         path, ". Leave the option out, or destroy the bus");
  }
  fail(Errc::conflict, "bus ", in_quotes(segment.name()), " has its store in ", own,
       ", but for this process that is ", seen ? "another directory" : "not there",
       ". If it is mounted elsewhere, give that as store_dir; if it was deleted, destroy the bus");
}

}  // namespace

Store::Store(const Segment& segment, StoreControl& control, const std::filesystem::path& path,
             Duration lock_timeout, PageQueue& pages)
    : control_(control),
      disk_(open_own_store(segment, control, path)),
      lock_(StoreLock::share(disk_, segment, lock_timeout)),
      pages_(pages) {}

std::shared_ptr<const Catalog> Store::catalog() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t version = control_.catalog_version.load();
  if (!catalog_ || version != catalog_version_) {
    std::optional<Catalog> found = Catalog::read(disk_);
    if (!found) fail(Errc::damaged, "the store ", disk_.path(), " was deleted while in use");
    catalog_ = std::make_shared<const Catalog>(*std::move(found));
    catalog_version_ = version;
  }
  return catalog_;
}

bool Store::is_current(const Catalog& catalog) {
  return control_.unsettled.load() == 0 && this->catalog().get() == &catalog;
}

std::shared_ptr<const Log> Store::log_in(LogNumber number) {
  LogSlot& slot = control_.logs[number];
  const StoreId id = slot.id.load();
  {
    const std::lock_guard lock(mutex_);
    if (logs_[number] && logs_[number]->id() != id) logs_[number].reset();
    if (logs_[number] || id == 0) return logs_[number];
  }
  const std::shared_ptr<const Catalog> current = catalog();
  const StoredLog* const stored = find_by(current->logs, &StoredLog::id, id);
  if (stored == nullptr) return nullptr;  // It is being removed.
  try {
    auto log = std::make_shared<const Log>(slot, number, *stored,
                                           LogFiles(disk_, *current, *stored, &slot.provisional));
    const std::lock_guard lock(mutex_);
    return logs_[number] = std::move(log);
  } catch (const Error&) {
    if (slot.id.load() == id) throw;
    return nullptr;
  }
}

std::shared_ptr<const Log> Store::find_log(StoreId id) {
  for (LogNumber number = 0; number < control_.log_limit.load(); ++number) {
    if (control_.logs[number].id.load() != id) continue;
    std::shared_ptr<const Log> log = log_in(number);
    return log && log->id() == id ? log : nullptr;
  }
  return nullptr;
}

LogWriter* Store::renew_writer(LogNumber number) {
  note_written(number);
  std::shared_ptr<const Log> log = log_in(number);
  writers_[number] = log ? std::make_unique<LogWriter>(*this, std::move(log)) : nullptr;
  return writers_[number].get();
}

std::shared_ptr<const LogSegment> Store::active_segment(const std::shared_ptr<const Log>& log,
                                                        std::size_t least_mapped_bytes) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const SharedSegment> known = shared_segments_[log->number()];
  lock.unlock();
  const Offset first = log->slot().segment.load();
  if (known && known->log->id() == log->id() && known->segment.first() == first &&
      known->segment.mapped_bytes() >= least_mapped_bytes) {
    return {known, &known->segment};
  }
  std::optional<LogSegment> opened = LogSegment::open(log->files(), first, least_mapped_bytes);
  if (!opened || !opened->has_valid_header()) {
    disk_.fail_damaged(log->files().segment_name(first), "it is missing or overwritten");
  }
  opened->mapping()->set_read_ahead(false);  // It would zero what an extent overwrites.
  const auto fresh = std::make_shared<const SharedSegment>(SharedSegment{log, *std::move(opened)});
  lock.lock();
  shared_segments_[log->number()] = fresh;
  lock.unlock();  // Before the old one is closed.
  return {fresh, &fresh->segment};
}

void Store::close_idle_shared_segment(LogNumber number) noexcept {
  std::shared_ptr<const SharedSegment> idle;  // Freeing a file's space takes long.
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const SharedSegment>& known = shared_segments_[number];
  if (known && (known->log->is_removed() ||
                known->segment.first() != control_.logs[number].segment.load())) {
    idle = std::move(known);
  }
}

void Store::note_open_segment(const Log& log, Offset segment) noexcept {
  open_segments_[log.number()].log.store(log.id());
  open_segments_[log.number()].first.store(segment);
}

void Store::close_idle_writers(ParticipantId self) noexcept {
  for (LogNumber number = 0; number < control_.log_limit.load(); ++number) {
    close_idle_shared_segment(number);
    OpenSegment& open = open_segments_[number];
    LogSlot& slot = control_.logs[number];
    const StoreId log = open.log.load();
    const bool is_active = log == slot.id.load() && open.first.load() == slot.segment.load();
    if (log == 0 || is_active || !replace_if(slot.holder, 0, self)) continue;  // [log lock]
    // Freeing a file's space takes long, so the writer outlives the lock.
    const std::unique_ptr<LogWriter> idle = std::move(writers_[number]);
    open.log.store(0);
    slot.holder.store(0);  // [log lock]
  }
}

BootId boot_id_for(const Segment& segment) {
  BootId boot{};
  struct statfs found{};
  if (fstatfs(segment.directory().file().descriptor(), &found) == 0 &&
      found.f_type != TMPFS_MAGIC) {
    std::ifstream("/proc/sys/kernel/random/boot_id").read(boot.data(), boot.size());
  }
  return boot;
}

const StoredLog& stored_form_of(const Log& log, const Catalog& catalog) {
  const StoredLog* const stored = find_by(catalog.logs, &StoredLog::id, log.id());
  if (stored == nullptr) log.throw_removed();
  return *stored;
}

}  // namespace latchbus::detail
