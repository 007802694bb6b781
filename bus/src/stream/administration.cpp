#include "stream/administration.hpp"

#include "base/messages.hpp"
#include "publish/appending.hpp"
#include "publish/write.hpp"
#include "stream/rule_changes.hpp"

namespace latchbus::detail {
namespace {

/// `StoreControl::log_limit` if no slot has that log.
LogNumber slot_of(const StoreControl& control, StoreId id) {
  LogNumber number = 0;
  while (number < control.log_limit.load() && control.logs[number].id.load() != id) ++number;
  return number;
}

void apply_options(LogSlot& slot, const StreamOptions& options) {
  slot.syncs_always.store(*options.sync == Sync::always ? 1 : 0);
  slot.segment_bytes.store(*options.segment_bytes);
  slot.max_bytes.store(*options.max_bytes);
  const bool drops = *options.max_bytes != 0 || *options.max_age != Duration::zero() ||
                     *options.until_acknowledged;
  slot.has_retention.store(drops ? 1 : 0);
  slot.trimmed_at.store(0);
  slot.age_check_ns.store(0);
}

}  // namespace

std::unique_ptr<LockFile> take_admin_lock(const Context& bus, Duration timeout) {
  bus.require_usable();
  std::unique_ptr<LockFile> admin_lock = bus.cache.segment.directory().enter(timeout);
  bus.cache.segment.notice_deletion();
  if (!admin_lock || bus.usability() != Status::done) throw_status(bus, Status::detached);
  return admin_lock;
}

LogEnd open_log(StoreControl& control, LogNumber number, const Disk& disk, const Catalog& catalog,
                const StoredLog& log) {
  const LogEnd end = recover_log(LogFiles(disk, catalog, log), *log.options.segment_bytes);
  LogSlot& slot = control.logs[number];
  control.routing_version.fetch_add(1);
  const std::string& pattern = *log.options.pattern;
  store_words(slot.pattern.data(), pattern.data(), pattern.size());
  slot.pattern_bytes.store(static_cast<std::uint32_t>(pattern.size()));
  apply_options(slot, log.options);
  slot.failed.store(0);
  slot.group_size.store(0);
  slot.segment.store(end.segment);
  slot.named_segment.store(end.segment);
  slot.position.store(end.place.position);
  slot.allocated.store(end.place.position);
  slot.last.store(end.place.offset - 1);
  slot.inherited.store(end.place.offset - 1);
  slot.saved_synced.store(end.place.offset - 1);
  raise_to(control.log_limit, number + 1);
  slot.id.store(log.id);
  return end;
}

void route_keys(Context& bus, const StoreControl& control, const Catalog& catalog,
                std::string_view pattern) {
  std::vector<TaggedPattern> routes;
  routes.reserve(catalog.persisted.size() + catalog.logs.size());
  for (const TaggedPattern& each : catalog.persisted) {
    routes.push_back(
        {each.pattern, Route::stored(static_cast<Sync>(each.tag) == Sync::always).bits});
  }
  for (const StoredLog& log : catalog.logs) {
    if (log.options.pattern->empty()) continue;
    routes.push_back({*log.options.pattern, Route::to_stream(slot_of(control, log.id)).bits});
  }
  set_routes(bus, std::move(routes), pattern);
}

void save_rules(Context& bus) {
  // [rules] Whoever attaches a store marks it so and then comes here, so one of us saves the rule.
  if (bus.store.control() == nullptr) return;
  Administration administration(bus);
  std::vector<TaggedPattern> rules = list_rules(bus);
  if (rules == administration.catalog().rules) return;
  administration.edit().rules = std::move(rules);
  administration.save();
}

Administration::Administration(Context& bus, Duration timeout)
    : bus_(bus),
      store_(bus.store.get()),
      control_(store_.control()),
      admin_lock_(take_admin_lock(bus, timeout)),
      lock_(StoreLock::share(store_.disk(), bus.cache.segment, timeout)) {
  if (control_.unsettled.load() != 0) {
    // The dead may have routed keys to the log before their values were in it.
    control_.compaction_wanted.fetch_add(1);
    settle_unfinished();
  }
  catalog_ = *store_.catalog();
}

Administration::~Administration() {
  try {
    if (control_.unsettled.load() != 0) settle_unfinished();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next one tries again.
  }
}

Catalog& Administration::edit() noexcept {
  control_.unsettled.store(1);
  return catalog_;
}

void Administration::save(std::string_view pattern) {
  catalog_.write(store_.disk());
  settle(pattern);
}

void Administration::route(std::string_view pattern) const {
  route_keys(bus_, control_, catalog_, pattern);
}

// A writer that still has a free slot's lock is in the log that was there.
LogNumber Administration::free_slot() const {
  for (LogNumber number = 1; number <= kMaxStreams; ++number) {
    const LogSlot& slot = control_.logs[number];
    if (slot.id.load() == 0 && slot.holder.load() == 0) return number;
  }
  fail(Errc::limit, "the store ", store_.disk().path(), " has reached its limit of ", kMaxStreams,
       " streams. Remove some, or give one a wider pattern and several durables");
}

StoredLog& Administration::add_log(std::string_view name, const StreamOptions& options) {
  if (!name.empty()) static_cast<void>(free_slot());
  Catalog& catalog = edit();
  StoredLog& log = catalog.logs.emplace_back(catalog.next_id++, std::string(name), options);
  create_log(store_.disk(), catalog, log);
  return log;
}

void Administration::settle_unfinished() {
  // The catalog may have been replaced and its name not synced. Were we to delete files or promise
  // anything by it now, a power cut could bring back the last one.
  store_.disk().sync_directory("");
  settle("#");
}

// It follows one change at a time, so no slot is reused while a key's route still names it.
void Administration::settle(std::string_view pattern) {
  control_.catalog_version.fetch_add(1);
  catalog_ = *store_.catalog();
  for (LogNumber number = 0; number < control_.log_limit.load(); ++number) {
    Word& id = control_.logs[number].id;
    if (find_by(catalog_.logs, &StoredLog::id, id.load()) == nullptr) id.store(0);
  }
  for (const StoredLog& log : catalog_.logs) {
    if (const LogNumber number = slot_of(control_, log.id); number < control_.log_limit.load()) {
      apply_options(control_.logs[number], log.options);
    } else {
      open_log(control_, log.holds_keys() ? kKeysLog : free_slot(), store_.disk(), catalog_, log);
    }
  }
  if (!pattern.empty()) route(pattern);
  for (LogNumber number = 0; number < control_.log_limit.load(); ++number) {
    wake_listeners(bus_.channels, control_.logs[number], number);
  }
  catalog_.purge(store_.disk());
  control_.unsettled.store(0);
}

}  // namespace latchbus::detail
