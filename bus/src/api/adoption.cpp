#include "api/adoption.hpp"

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/store_clock.hpp"
#include "log/stored_types.hpp"
#include "maintenance/expiry.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "stream/administration.hpp"
#include "stream/compaction.hpp"
#include "stream/restoring.hpp"

namespace latchbus::detail {
namespace {

namespace fs = std::filesystem;

constexpr Duration kUsualSyncInterval = std::chrono::milliseconds(100);

/// Throws at a directory that is neither a store nor safe to make one in.
void require_store_or_room_for_one(const Disk& disk) {
  if (bool whole = true; Catalog::read_either_copy(disk, whole)) return;
  const auto refuse = [&](const char* name) {
    fail(Errc::conflict, disk.path(), " is not a store, and making it one would take over its ",
         in_quotes(name), ". Choose a directory that is new or empty");
  };
  if (!disk.list(kTypesDirectory).empty()) refuse(kTypesDirectory);
  if (disk.size_of(kClockFile) != 0) refuse(kClockFile);
  if (StoreLock::is_foreign(disk)) refuse(kLockFile);
}

/// Zeroed. If an earlier try was cut short, its block serves again.
StoreControl& make_control(Context& bus) {
  std::atomic<Ref>& link = bus.header().store_control;
  in_setup(bus, {"the store's tables", sizeof(StoreControl)}, [&] {
    if (link.load() != 0) return Status::done;
    const Block block = bus.cache.heap.allocate(sizeof(StoreControl));
    if (!block) return Status::no_room;
    auto& fresh = *bus.cache.segment.at<StoreControl>(block.ref());
    zero_words(&fresh, sizeof fresh);
    fresh.magic.store(StoreControl::kMagic);
    bus.cache.setup.replace(link, block);
    return Status::done;
  });
  auto& control = *bus.cache.segment.at<StoreControl>(link.load());
  zero_words(&control.attached, sizeof control - sizeof control.magic);
  return control;
}

/// Returns the time of the newest record.
Moment recover_logs(StoreControl& control, const Disk& disk, const Catalog& catalog) {
  Moment newest;
  LogNumber next_stream = 1;
  for (const StoredLog& log : catalog.logs) {
    const LogEnd end =
        open_log(control, log.holds_keys() ? kKeysLog : next_stream++, disk, catalog, log);
    if (end.newest.time_ns > newest.time_ns) newest = end.newest;
    for (const StoredDurable& durable : log.durables) {
      const std::string name = log.file_of(durable);
      AckTable(disk, name, *durable.options.max_pending).recover(end.place.offset - 1);
      disk.sync(disk.open(name), name);
    }
  }
  return newest;
}

void restore_rules(Context& bus, const Catalog& catalog) {
  if (catalog.rules.empty()) return;
  in_setup(bus, {"the stored rules"},
           [&] { return bus.cache.rules.merge(catalog.rules) ? Status::done : Status::no_room; });
}

/// Under the admin lock. Until `attached` is set nothing uses the logs, so a death means starting
/// again.
void adopt(Context& bus, const fs::path& path) {
  const Segment& segment = bus.cache.segment;
  Disk::make(path, segment.directory().group());
  const Disk disk(path, segment.directory().group());
  require_store_or_room_for_one(disk);
  Context::withdraw_all_removed();
  const StoreLock lock = StoreLock::take(disk, &segment, bus.lock_timeout());
  const std::optional<Catalog> found = Catalog::read(disk);
  const Catalog catalog = found ? *found : Catalog::create(disk);
  // A bus that died may have replaced the catalog and not synced its name.
  if (found) disk.sync_directory("");
  catalog.purge(disk);
  purge_type_drafts(disk);

  StoreControl& control = make_control(bus);
  const struct stat directory = disk.root().status();
  control.device.store(directory.st_dev);
  control.inode.store(directory.st_ino);
  path.native().copy(control.path.data(), control.path.size() - 1);
  control.boot = boot_id_for(segment);
  control.sync_interval_ns.store(kUsualSyncInterval.count());
  const Moment newest = recover_logs(control, disk, catalog);
  const std::uint64_t bus_time_ns = now_ns();
  control.clock_shift_ns.store(resume_clock(disk, newest, wall_now_ns()) - bus_time_ns);

  lock.release();  // The file names this bus now, which keeps others out.
  Store& store = bus.store.open_at(control, path);
  bool in_step = restore_keys(bus, store, catalog);
  // After the keys, so that those which have outlived their time are due at once.
  restore_rules(bus, catalog);

  control.unsettled.store(1);
  control.attached.store(1);
  route_keys(bus, control, catalog, "#");
  in_step = in_step && !has_unrestored_stored_keys(bus);
  if (!in_step) control.compaction_wanted.store(1);
  control.unsettled.store(0);
}

}  // namespace

void validate_store_options(const BusOptions& options) {
  using namespace std::chrono_literals;
  const std::optional<Duration>& interval = options.sync_interval;
  if (interval && (*interval < 1ms || *interval > 1h)) {
    fail(Errc::invalid_argument, "a sync interval of ", in_seconds(*interval),
         " is outside the range from 1 ms to 1 hour");
  }
}

// Removing the bus after a refusal would pull it from under whoever had joined it meanwhile.
void vet_store_for_new_bus(std::string_view name, const BusOptions& options) {
  if (!options.create || (options.store_dir.empty() && !options.sync_interval)) return;
  const fs::path segment = BusAddress(name, options.directory).path / kSegmentFile;
  std::error_code ignored;
  if (fs::exists(segment, ignored)) return;
  try {
    if (options.store_dir.empty()) throw_no_store(name);
    const fs::path path = fs::absolute(options.store_dir);
    Disk::require_writable(path);
    if (!fs::exists(path, ignored)) return;
    const Disk disk(path, std::nullopt);
    require_store_or_room_for_one(disk);
    StoreLock::require_no_owner(disk);
    Catalog::read(disk);
  } catch (const Error&) {
    // Otherwise another process has made the bus, and what we saw may be its work on the store.
    if (!fs::exists(segment, ignored)) throw;
  }
}

void attach_store(Context& bus, const BusOptions& options) {
  if (!options.store_dir.empty()) {
    const fs::path path = fs::absolute(options.store_dir);
    bool adopted = false;
    if (bus.store.control() == nullptr) {
      const std::unique_ptr<LockFile> admin_lock = take_admin_lock(bus, bus.lock_timeout());
      adopted = bus.store.control() == nullptr;
      if (adopted) adopt(bus, path);
    }
    StoreControl& control = bus.store.open_at(*bus.store.control(), path).control();
    // Or this process's first publishes might miss their logs.
    if (control.unsettled.load() != 0) const Administration settling(bus);
    if (adopted) {
      save_rules(bus);
      if (control.compaction_wanted.load() != 0) compact(bus);
      expire_values(bus);
    }
  }
  if (options.sync_interval) {
    bus.store.get().control().sync_interval_ns.store(options.sync_interval->count());
  }
}

void destroy_store(const fs::path& store_dir, Duration timeout) {
  std::error_code ignored;
  if (!fs::exists(store_dir, ignored)) return;
  const Disk disk = Disk::as_found(fs::absolute(store_dir));
  bool whole = true;
  if (!Catalog::read_either_copy(disk, whole)) return;
  Context::withdraw_all_removed();
  const StoreLock lock = StoreLock::take(disk, nullptr, timeout);
  if (std::optional<Catalog> catalog = Catalog::read_either_copy(disk, whole))
    catalog->destroy(disk);
  lock.delete_file(disk);
}

}  // namespace latchbus::detail
