#include "maintenance/maintenance.hpp"

#include "base/backoff.hpp"
#include "base/messages.hpp"
#include "channel/validation.hpp"
#include "maintenance/collector.hpp"
#include "maintenance/expiry.hpp"
#include "publish/commit.hpp"

namespace latchbus::detail {
namespace {

// A death is noticed within the sum of this and `kMaintenanceInterval`.
constexpr std::uint64_t kLeastGapNs = 10'000'000;

constexpr Duration kCollectionSlice = std::chrono::milliseconds(5);

void close_orphaned_subscribers(const Context& bus) {
  for (std::uint32_t number = 0; number < bus.channels.subscribers.limit(); ++number) {
    for (;;) {
      const SubscriberState state = bus.channels.subscribers.slot(number).load_state();
      const bool in_use = state.phase() == Phase::open || state.phase() == Phase::suspended;
      if (!in_use || !bus.cache.participants.is_gone(state.owner())) break;
      bus.channels.subscribers.advance(number, state, Phase::closing);
    }
  }
}

/// Repairs the key that each dead writer had locked, and frees its slot. False if some remain.
bool release_orphaned_writers(Context& bus) {
  bool all = true;
  for (WriterSlot& slot :
       std::span(bus.channels.header().writers).first(bus.channels.header().writer_limit.load())) {
    const ParticipantId owner = slot.owner.load();
    if (owner == 0 || !bus.cache.participants.is_gone(owner)) continue;
    const Key key = Key::at(bus.cache.segment, slot.key.load());  // [noted key]
    if (key && key.holder() == owner) {
      Writer* const writer = bus.channels.writers.mine();
      if (writer != nullptr && is_safe_to_write(bus.channels.subscribers, key) &&
          lock_key(bus, *writer, key).ok()) {
        key.unlock();
      }
      if (key.holder() == owner) {
        all = false;
        continue;
      }
    }
    replace_if(slot.owner, owner, 0);
  }
  return all;
}

/// False if this process cannot, as when it cannot open the store.
bool try_release_orphaned_logs(Context& bus) {
  try {
    release_orphaned_logs(bus);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool needs_setup(const Context& bus) {
  const ParticipantId holder = bus.header().setup.holder.load();
  if (holder != 0) return bus.cache.participants.is_gone(holder);
  for (std::uint32_t number = 0; number < bus.channels.subscribers.limit(); ++number) {
    if (bus.channels.subscribers.slot(number).load_state().phase() == Phase::closing) return true;
  }
  return false;
}

void finish_setup(const Context& bus) {
  if (!needs_setup(bus)) return;
  if (const SetupScope setup(bus.cache); setup) bus.channels.subscribers.finish_closing();
}

// The dead stay marked until the end, so that if this process dies or stops another does it all.
void reap(Context& bus) {
  bus.channels.header().crowd.store(bus.cache.participants.check_liveness(), kRelaxed);
  const std::vector<ParticipantId> dead = bus.cache.participants.dead();
  if (dead.empty() || !clean_up_after_the_gone(bus)) return;
  for (const ParticipantId id : dead) bus.cache.participants.bury(id);
}

void collect_for_a_while(Context& bus) {
  Collector collector(bus);
  if (!collector.is_due() && !collector.is_overdue()) return;
  // The lock is dropped between pages, so that set-up calls get their turn.
  for (const auto deadline = deadline_after(kCollectionSlice); Clock::now() < deadline;) {
    const SetupScope setup(bus.cache);
    if (!setup) return;
    if (collector.is_overdue()) collector.start_pass();
    if (!collector.step()) return;
  }
}

}  // namespace

bool clean_up_after_the_gone(Context& bus) {
  close_orphaned_subscribers(bus);
  bool complete = release_orphaned_writers(bus);
  if (StoreControl* const control = bus.store.control()) {
    complete = try_release_orphaned_logs(bus) && complete;
    control->reaps.fetch_add(1);  // [sleep] Consumers look for the messages that the dead held.
  }
  bus.channels.waker.wake_all();
  finish_setup(bus);
  bus.cache.heap.sweep();
  return complete;
}

bool take_turn(const Context& bus) {
  // The kernel searches a list of all the locks for each one that a liveness check asks about.
  // Without this, maintenance passes of a crowded bus outlast the gap, pile up, and take every
  // processor.
  const std::uint64_t crowd =
      std::min<std::uint64_t>(bus.channels.header().crowd.load(kRelaxed), kMaxAttachments);
  const std::uint64_t gap_ns = std::max(kLeastGapNs, crowd * crowd * 50);
  Word& maintenance_time_ns = bus.channels.header().maintenance_time_ns;
  const std::uint64_t last = maintenance_time_ns.load();
  const std::uint64_t now = now_ns();
  return now - last >= gap_ns && replace_if(maintenance_time_ns, last, now);
}

void maintain_safely(Context& bus) {
  bus.cache.segment.notice_deletion();
  if (bus.usability() != Status::done) {
    bus.channels.waker.wake_all();
    if (bus.header().status.load() != BusStatus::open) bus.store.withdraw();
    return;
  }
  bus.header().suspended.update();
  reap(bus);
  finish_setup(bus);
  bus.channels.waker.pay_owed();
  expire_values(bus);
  bus.cache.heap.tidy();
}

void maintain(Context& bus) {
  maintain_safely(bus);
  if (bus.usability() == Status::done) collect_for_a_while(bus);
}

}  // namespace latchbus::detail
