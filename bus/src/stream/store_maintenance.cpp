#include "stream/store_maintenance.hpp"

#include <algorithm>

#include "log/retention.hpp"
#include "log/store_clock.hpp"
#include "publish/appending.hpp"
#include "stream/administration.hpp"
#include "stream/compaction.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kLongestRest = std::chrono::milliseconds(100);

template <class Step>
std::exception_ptr failure_of(Step&& step) noexcept {
  try {
    step();
    return nullptr;
  } catch (const Error& error) {
    return error.code() != Errc::removed ? std::current_exception() : nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// Lets a process that only reads the bus go without mapping every log.
bool may_have_work(const LogSlot& slot) {
  return slot.id.load() != 0 &&
         (slot.saved_synced.load() != slot.last.load() || slot.acks_unsynced.load() != 0 ||
          slot.has_retention.load() != 0 || slot.failed.load() != 0);
}

/// Another process may have taken on a log's work and not done it, so a promise needs more than
/// `busy`.
enum class Logs { busy, written_by_us, all };

/// Returns the first failure.
template <class Visit>
std::exception_ptr for_each_log(Store& store, Logs which, Visit&& visit) {
  std::exception_ptr first;
  for (LogNumber number = 0; number < store.control().log_limit.load(); ++number) {
    if (which == Logs::busy && !may_have_work(store.control().logs[number])) continue;
    if (which == Logs::written_by_us && !store.has_written(number)) continue;
    const std::exception_ptr failure = failure_of([&] {
      if (const std::shared_ptr<const Log> log = store.log_in(number)) visit(*log);
    });
    if (!first) first = failure;
  }
  return first;
}

std::exception_ptr sync_logs(Store& store, Logs which) {
  // The records first, since the interval is a promise about them.
  const std::exception_ptr failure =
      for_each_log(store, which, [](const Log& log) { log.flush(); });
  const std::exception_ptr later = for_each_log(store, which, [&](const Log& log) {
    if (which != Logs::busy || log.slot().acks_unsynced.load() != 0) {
      log.flush_acks(stored_form_of(log, *store.catalog()));
    }
    log.flush_state();
  });
  return failure ? failure : later;
}

void sync_and_trim(Store& store) {
  sync_logs(store, Logs::busy);
  for_each_log(store, Logs::busy, [&](const Log& log) { keep_within_limits(store, log); });
  const std::uint64_t time_ns = now_ns();
  const Moment now{store.control().store_time(time_ns), wall_ns_at(time_ns)};
  failure_of([&] { follow_wall_clock(store.disk(), now); });
}

Duration time_until_sync(const StoreControl& control) {
  return Duration(static_cast<std::int64_t>(control.synced_at_ns.load() +
                                            control.sync_interval_ns.load() - now_ns()));
}

}  // namespace

void sync_if_due(Context& bus) {
  Store& store = bus.store.get();
  Word& synced_at_ns = store.control().synced_at_ns;
  const std::uint64_t last = synced_at_ns.load();
  if (time_until_sync(store.control()) <= Duration::zero() &&
      replace_if(synced_at_ns, last, now_ns())) {
    sync_and_trim(store);
  }
}

void catch_up_on_age(Store& store, const Log& log) noexcept {
  failure_of([&] { keep_within_age(store, log); });
}

void sync_store(Context& bus) {
  const std::exception_ptr failure = sync_logs(bus.store.get(), Logs::all);
  if (failure) std::rethrow_exception(failure);
}

void sync_own_logs(Context& bus) {
  if (!bus.store.is_open()) return;
  const std::exception_ptr failure = sync_logs(bus.store.get(), Logs::written_by_us);
  if (failure) std::rethrow_exception(failure);
}

Duration maintain_store(Context& bus) noexcept {
  const StoreControl* const control = bus.store.control();
  if (control == nullptr || bus.usability() != Status::done) return kLongestRest;
  if (failure_of([&] { sync_if_due(bus); })) return kLongestRest;  // It cannot open the store.
  if (control->unsettled.load() != 0) {
    failure_of([&] { const Administration settling(bus, Duration::zero()); });
  }
  failure_of([&] {
    bus.store.get().close_idle_writers(bus.self());
    compact_if_due(bus);
  });
  return std::clamp(time_until_sync(*control), Duration::zero(), kLongestRest);
}

void finish_store_maintenance(Context& bus) noexcept {
  if (!bus.store.is_open()) return;
  if (bus.usability() != Status::done) return bus.store.withdraw();
  if (bus.store.control() == nullptr) return;  // Attaching it failed.
  failure_of([&] { sync_and_trim(bus.store.get()); });
  failure_of([&] { compact_if_due(bus); });
}

}  // namespace latchbus::detail
