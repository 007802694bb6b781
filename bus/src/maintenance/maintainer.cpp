#include "maintenance/maintainer.hpp"

#include "base/messages.hpp"
#include "maintenance/channel_maintenance.hpp"
#include "maintenance/collector.hpp"
#include "maintenance/defragmenter.hpp"
#include "maintenance/maintenance.hpp"
#include "stream/compaction.hpp"
#include "stream/store_maintenance.hpp"

namespace latchbus::detail {
namespace {

/// Shorter than others' rests, since only one may be left to notice the death of the other.
constexpr Duration kRestOnDuty = std::chrono::milliseconds(48);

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
      duty_(bus),
      pass_thread_({"latchbus"}, [this] { return run_pass(); }),
      store_thread_({"latchbus-store"}, [this] { return run_store_round(); }),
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
  // So that `Cache` finds what was replaced free, and can give it back.
  const Cache& cache = bus_.cache;
  if (cache.is_trusted && cache.participants.is_alone()) cache.heap.tidy();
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
  Rest rest{kMaintenanceInterval};
  switch (duty_.choose_role()) {
    case Duty::Role::takes_turns:
      if (bus_.usability() != Status::done || take_turn(bus_)) maintain();
      break;
    case Duty::Role::on_duty:
      detail::maintain(bus_, Effort::routine,
                       duty_.claim_liveness_check() ? Liveness::check : Liveness::as_recorded);
      duty_.sound_alarm_if_needed();
      rest = {kRestOnDuty};
      break;
    case Duty::Role::stands_by:
      rest = stand_by();
      break;
  }
  start_store_threads();
  if (residency_.keep_up()) rest = {std::min(rest.most, kMaintenanceInterval)};
  const bool rests_long = rest.alarm >= 0;
  // One that stores keys may be needed to compact them.
  if (is_resting_long_.exchange(rests_long) && (!rests_long || bus_.store.stores_keys.load())) {
    store_thread_.wake();
  }
  return rest;
}

Rest Maintainer::stand_by() {
  // Only this attachment can tell that its threads have exited, and so close their channels.
  const std::uint32_t threads = bus_.channels.writers.count_threads();
  if (std::exchange(writing_threads_, threads) != threads) maintain_channels(bus_);
  return duty_.long_rest();
}

Rest Maintainer::run_store_round() {
  const Duration rest = maintain_store(bus_);
  return is_resting_long_ ? Rest{} : Rest{rest};
}

void Maintainer::do_threads_work() {
  maintain_store(bus_);
  residency_.keep_up();
}

void Maintainer::maintain() { detail::maintain(bus_); }

void Maintainer::make_room() {
  detail::maintain(bus_, Effort::thorough);
  Collector(bus_).purge(bus_.lock_timeout(), Collector::Reason::full);
  defragment_if_worthwhile(bus_, kForever);
}

bool Maintainer::make_room_on_disk() noexcept { return compact_for_room(bus_); }

void Maintainer::drop_some_erased_keys(Slice& slice) noexcept {
  // The collector's step would be a whole stretch of the resizing, of which a new key has its
  // share.
  if (!bus_.cache.index.is_resizing()) Collector(bus_).step(slice);
}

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
