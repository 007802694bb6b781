#include "maintenance/maintenance.hpp"

#include "base/backoff.hpp"
#include "base/messages.hpp"
#include "channel/validation.hpp"
#include "maintenance/channel_maintenance.hpp"
#include "maintenance/collector.hpp"
#include "maintenance/defragmenter.hpp"
#include "maintenance/expiry.hpp"
#include "publish/commit.hpp"
#include "publish/transaction_commit.hpp"
#include "service/service_table.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kDefragmentingTime = std::chrono::milliseconds(5);
// A death is noticed within the sum of this and `kMaintenanceInterval`.
constexpr std::uint64_t kLeastGapNs = 10'000'000;

/// Only one routine pass in this many looks at every channel.
constexpr std::uint64_t kPassesPerChannelPass = 8;

constexpr Duration kCollectionTime = std::chrono::milliseconds(5);

void close_orphaned_subscribers(const Context& bus) {
  bus.channels.subscribers.for_each_slot([&](std::uint32_t /*number*/, SubscriberSlot& slot) {
    for (SubscriberState state = slot.load_state();
         state.is_in_use() && bus.cache.participants.is_gone(state.owner());
         state = slot.load_state()) {
      SubscriberTable::advance(slot, state, Phase::closing);
    }
  });
}

bool try_repair_transaction(Context& bus, const WriterSlot& dead, ParticipantId owner) {
  ChannelHeader& header = bus.channels.header();
  const TransactionSlot slot(header, static_cast<std::uint32_t>(&dead - header.writers.data()));
  bool is_safe = true;
  slot.for_each_key(bus.cache.segment, [&](const Key& key, std::uint32_t /*place*/) {
    is_safe = is_safe && is_safe_to_write(bus.channels.subscribers, key);
  });
  return is_safe && repair_transaction(bus, slot, owner).ok();
}

/// Repairs the key that each dead writer had locked, and frees its slot. False if some remain.
bool release_orphaned_writers(Context& bus) {
  bool all = maintain_biases(bus);
  ChannelHeader& header = bus.channels.header();
  for (WriterSlot& slot : std::span(header.writers).first(header.writer_limit.load())) {
    const ParticipantId owner = slot.owner.load();
    if (owner == 0 || !bus.cache.participants.is_gone(owner)) continue;
    if (TransactionSlot::is_under_way(slot)) {
      all = try_repair_transaction(bus, slot, owner) && all;
      continue;
    }
    const Key key = Key::at(bus.cache.segment, slot.key.load());  // [noted key]
    // Whoever has taken the lock from it needs its slot to finish its publish.
    const bool was_in_key =
        key && (key.holder() == owner || (slot.busy.load() != 0 && key.exists()));
    if (was_in_key && !pass_through_lock(bus, key, &slot)) {
      all = false;
      continue;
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
  if (bus.cache.rules.is_sweeping()) return true;
  bool is_any_closing = false;
  bus.channels.subscribers.for_each_slot([&](std::uint32_t /*number*/, const SubscriberSlot& slot) {
    is_any_closing = is_any_closing || slot.load_state().phase() == Phase::closing;
  });
  return is_any_closing;
}

void finish_setup(const Context& bus) {
  if (!needs_setup(bus)) return;
  try_in_slices(bus.cache, Duration::zero(), [&](Slice& slice) {
    return bus.channels.subscribers.finish_closing(slice) && !bus.cache.rules.is_sweeping();
  });
}

// The dead stay marked until the end, so that if this process dies or stops another does it all.
void reap(Context& bus) {
  const std::vector<ParticipantId> dead = bus.cache.participants.dead();
  if (dead.empty() || !clean_up_after_the_gone(bus)) return;
  for (const ParticipantId id : dead) bus.cache.participants.bury(id);
}

void collect_for_a_while(Context& bus) {
  Collector collector(bus);
  if (!collector.is_due() && !collector.is_overdue()) return;
  const Clock::time_point deadline = deadline_after(kCollectionTime);
  try_in_slices(bus.cache, Duration::zero(), [&](Slice& slice) {
    if (collector.is_overdue()) collector.start_pass();
    return !collector.step(slice) || (Clock::now() >= deadline && !slice.lacks_block());
  });
}

}  // namespace

bool clean_up_after_the_gone(Context& bus) {
  close_orphaned_subscribers(bus);
  bool complete = release_orphaned_writers(bus);
  if (StoreControl* const control = bus.store.control()) {
    complete = try_release_orphaned_logs(bus) && complete;
    control->reaps.fetch_add(1);  // [sleep] Consumers look for the messages that the dead held.
  }
  ServiceTable(bus).note_departure();
  bus.channels.announcer.on_death();
  bus.channels.waker.wake_all();
  finish_setup(bus);
  ServiceTable(bus).tidy();
  maintain_channels(bus);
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

void maintain_safely(Context& bus, Effort effort, Liveness liveness) {
  bus.cache.segment.notice_deletion();
  if (bus.usability() != Status::done) {
    bus.channels.waker.wake_all();
    if (bus.header().status.load() != BusStatus::open) bus.store.withdraw();
    return;
  }
  bus.header().suspended.update();
  if (liveness == Liveness::check) {
    bus.channels.header().crowd.store(bus.cache.participants.check_liveness(), kRelaxed);
  }
  reap(bus);
  finish_setup(bus);
  ServiceTable(bus).tidy();
  bus.channels.waker.pay_owed();
  expire_values(bus);
  maintain_biases(bus);
  const std::uint64_t pass = bus.channels.header().maintenance_passes.fetch_add(1, kRelaxed);
  if (effort == Effort::thorough || pass % kPassesPerChannelPass == 0) maintain_channels(bus);
  bus.cache.heap.tidy(effort == Effort::thorough ? Heap::kAllPinned : Heap::kSomePinned);
}

void maintain(Context& bus, Effort effort, Liveness liveness) {
  maintain_safely(bus, effort, liveness);
  if (bus.usability() != Status::done) return;
  collect_for_a_while(bus);
  if (effort == Effort::routine && bus.header().room.was_refused.load(kRelaxed) != 0) {
    defragment_if_worthwhile(bus, kDefragmentingTime);
  }
}

}  // namespace latchbus::detail
