#include "api/adoption.hpp"

#include "base/messages.hpp"
#include "log/ack_table.hpp"
#include "log/remembered_store.hpp"
#include "log/store_clock.hpp"
#include "log/stored_types.hpp"
#include "maintenance/expiry.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "stream/administration.hpp"
#include "stream/compaction.hpp"
#include "stream/early_writes.hpp"
#include "stream/restoring.hpp"
#include "stream/rule_changes.hpp"
#include "stream/store_maintenance.hpp"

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

/// Under the admin lock. Until `attached` is set nothing uses the logs, so a death means starting
/// again.
void adopt(Context& bus, const fs::path& path, bool bus_is_new) {
  const Segment& segment = bus.cache.segment;
  Disk::require_writable(path);
  Disk::make(path, segment.directory().group());
  const Disk disk(path, segment.directory().group());
  require_store_or_room_for_one(disk);
  Context::withdraw_all_removed();
  const StoreLock lock = StoreLock::take(disk, &segment, bus.lock_timeout());
  const std::optional<Catalog> found = Catalog::read(disk);
  const Catalog catalog = found ? *found : Catalog::create(disk);
  // A bus that died may have replaced the catalog and not synced its name.
  if (found) disk.sync_directory("");
  if (catalog.is_outdated) catalog.write(disk);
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
  control.clock_shift_ns.store(resume_clock(disk, newest, wall_ns_at(bus_time_ns)) - bus_time_ns);

  lock.release();  // The file names this bus now, which keeps others out.
  Store& store = bus.store.open_at(control, path);
  std::optional<EarlyWrites> early;
  if (!bus_is_new) early.emplace(bus, store, catalog);
  bool in_step = restore_keys(bus, store, catalog, early ? &*early : nullptr);
  if (early) early->collect_all();  // Now, so that they are counted even if we die.
  // After the keys, so that those which have outlived their time are due at once.
  set_rules(bus, catalog.rules, Rules::Precedence::older);

  control.unsettled.store(1);
  control.attached.store(1);
  route_keys(bus, control, catalog, "#");
  in_step = in_step && !has_unrestored_stored_keys(bus);
  if (!in_step) control.compaction_wanted.store(1);
  if (early) early->append(newest.time_ns);
  control.unsettled.store(0);
}

void remember(Context& bus, const fs::path& path) {
  if (RememberedStore::save(bus.cache.segment.directory(), path)) {
    bus.store.control()->remembered.store(1);
  }
}

/// For a running bus with no store, which was created by a process that did not know of it. The
/// bus stays usable without a store that is not to be had.
fs::path remembered_for_running(const BusAddress& bus) try {
  const std::optional<RememberedStore> store = RememberedStore::of(bus);
  if (!store) return {};
  store->require_available(bus);
  return store->path;
} catch (const Error&) {
  return {};
}

/// A new store on a bare mount point would hide the real one, and then be hidden by it.
void require_mounted_if_remembered(const BusAddress& bus, const fs::path& store_dir) {
  try {
    const std::optional<RememberedStore> store = RememberedStore::of(bus);
    if (store && store->path / "" == store_dir / "") store->require_mounted(bus);
  } catch (const Error& error) {
    if (error.code() != Errc::damaged) throw;  // It is about to be written again.
  }
}

/// Returns whether this process was the one to attach it.
bool adopt_unless_attached(Context& bus, const fs::path& path, UnfinishedBus* created) {
  if (bus.store.control() != nullptr) return false;
  const auto admin_lock = created != nullptr ? nullptr : take_admin_lock(bus, bus.lock_timeout());
  if (bus.store.control() != nullptr) return false;
  require_mounted_if_remembered(bus.cache.segment.directory().address(), path);
  adopt(bus, path, created != nullptr);
  remember(bus, path);
  if (created != nullptr) created->finish();
  return true;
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

std::unique_ptr<UnfinishedBus> create_bus_for_store(std::string_view name, BusOptions& options) {
  if (!options.create) return nullptr;
  const BusAddress address(name, options.directory);
  BusOptions chosen = options;
  if (options.store_dir.empty()) {
    if (std::error_code error; fs::exists(address.path / kSegmentFile, error) || error)
      return nullptr;
    const std::optional<RememberedStore> store = RememberedStore::of(address);
    if (!store && options.sync_interval) throw_no_store(name);
    if (!store) return nullptr;
    store->require_available(address);
    chosen.store_dir = store->path;
    // Or the store's new files would be closed to the rest of its group.
    if (store->group && options.group.empty()) chosen.group = std::to_string(*store->group);
  }
  std::unique_ptr<UnfinishedBus> created = UnfinishedBus::create(
      address,
      {chosen.capacity_bytes, chosen.preallocate_bytes, chosen.group, chosen.lock_timeout});
  if (created) options = std::move(chosen);
  return created;
}

void attach_store(Context& bus, const BusOptions& options, UnfinishedBus* created) {
  fs::path path = options.store_dir.empty() ? "" : fs::absolute(options.store_dir);
  if (path.empty() && options.create && bus.store.control() == nullptr) {
    path = remembered_for_running(bus.cache.segment.directory().address());
  }
  if (!path.empty()) {
    const bool adopted = adopt_unless_attached(bus, path, created);
    StoreControl& control = bus.store.open_at(*bus.store.control(), path).control();
    // Or this process's first publishes might miss their logs.
    if (control.unsettled.load() != 0) const Administration settling(bus);
    if (adopted) {
      if (created == nullptr) sync_own_logs(bus);  // The early writes.
      save_rules(bus);                             // [rules]
      if (control.compaction_wanted.load() != 0) compact(bus);
      expire_values(bus);
    } else {
      remember(bus, path);  // This user, or this container, may be the first after the next reboot.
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
