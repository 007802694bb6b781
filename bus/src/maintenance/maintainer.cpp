#include "maintenance/maintainer.hpp"

#include "base/messages.hpp"
#include "maintenance/collector.hpp"
#include "maintenance/maintenance.hpp"
#include "stream/compaction.hpp"
#include "stream/store_maintenance.hpp"

namespace latchbus::detail {
namespace {

void start_once(BackgroundThread& thread, Rest first) {
  if (const int error = thread.is_started() ? 0 : thread.start(first)) {
    fail(Errc::limit,
         "cannot start the housekeeping thread: ", std::generic_category().message(error),
         ". Raise the limit on processes (ulimit -u) or on memory (ulimit -v, -l), or open with "
         ".housekeeping_thread = false and call maintain()");
  }
}

}  // namespace

Maintainer::Maintainer(Context& bus, ResidencyKeeper& residency, Duration wake_interval)
    : bus_(bus),
      residency_(residency),
      wake_interval_(wake_interval),
      pass_thread_({"latchbus"}, [this] { return run_pass(); }),
      store_thread_({"latchbus-store"}, [this] { return Rest{maintain_store(bus_)}; }),
      page_thread_({"latchbus-pages"}, [this] {
        bus_.store.pages.serve();
        return Rest{};
      }) {}

Maintainer::~Maintainer() {
  pass_thread_.stop();
  store_thread_.stop();
  bus_.store.pages.set_server({});
  page_thread_.stop();
  finish_store_maintenance(bus_);
}

void Maintainer::start_threads() {
  start_store_threads();
  start_once(pass_thread_, {kMaintenanceInterval});
}

void Maintainer::start_store_threads() {
  if (page_thread_.is_started() || bus_.store.control() == nullptr) return;
  start_once(store_thread_, {kMaintenanceInterval});
  start_once(page_thread_, {});
  bus_.store.pages.set_server([this] { page_thread_.wake(); });
}

Rest Maintainer::run_pass() {
  if (bus_.usability() != Status::done || take_turn(bus_)) maintain();
  start_store_threads();
  residency_.keep_up();
  return {kMaintenanceInterval};
}

void Maintainer::do_threads_work() {
  maintain_store(bus_);
  residency_.keep_up();
}

void Maintainer::maintain() { detail::maintain(bus_); }

void Maintainer::make_room() {
  detail::maintain(bus_, Effort::thorough);
  try_in_setup(bus_.cache, std::min(bus_.lock_timeout(), kMaintenanceInterval),
               [this] { Collector(bus_).purge(); });
}

bool Maintainer::make_room_on_disk() noexcept { return compact_for_room(bus_); }

void Maintainer::drop_some_erased_keys() noexcept { Collector(bus_).step(); }

std::shared_ptr<BackgroundThread> Maintainer::share_wake_thread() {
  if (!bus_.has_threads()) return nullptr;
  const std::lock_guard lock(wake_thread_mutex_);
  std::shared_ptr<BackgroundThread> thread = wake_thread_.lock();
  if (thread) return thread;
  const auto round = [this] {
    bus_.channels.waker.pay_if_owing();
    return Rest{wake_interval_};
  };
  const auto stop = [this](BackgroundThread* unwanted) {
    if (!bus_.forked()) delete unwanted;
  };
  thread = {new BackgroundThread({"latchbus-wake"}, round), stop};
  start_once(*thread, {wake_interval_});
  wake_thread_ = thread;
  return thread;
}

}  // namespace latchbus::detail
