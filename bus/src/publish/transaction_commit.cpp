#include "publish/transaction_commit.hpp"

#include <algorithm>

#include "keys/history.hpp"
#include "keys/stamps.hpp"
#include "publish/retry.hpp"
#include "publish/transaction_push.hpp"

namespace latchbus::detail {
namespace {

/// A healthy writer has left the key long before this many looks.
constexpr int kLooksWhileHoldingLocks = 64;

[[gnu::noinline]] bool lock_soon(const Key& key, ParticipantId holder) {
  for (int looks = 0; looks < kLooksWhileHoldingLocks; ++looks, relax_cpu()) {
    if (key.holder() == 0 && key.pass_lock(0, holder)) return true;
  }
  return false;
}

bool has_history(const Key& key) { return key.cell().history.load(kRelaxed) != 0; }

/// Dying in here leaves at worst a block that names the key in vain, and a tie to a slot that has
/// not committed.
void stage_change(const Heap& heap, Change& change, const Word& decision, std::uint64_t time_ns) {
  const Key& key = change.target.key;
  Version& version = change.draft.version;
  version.time_ns = time_ns;
  version.if_absent = change.draft.expected == Seq{0};
  if (version.present()) key.cell().type.store(version.type, kRelaxed);
  if (change.draft.block) key.adopt(std::exchange(change.draft.block, {}), change.seq, version);
  if (has_history(key)) HistoryWriter(heap, key).add(change.seq, version);
  key.stage(change.seq, version);
  key.tie_to(decision);
}

void settle_change(Context& bus, Writer& writer, const Change& change) {
  const Key& key = change.target.key;
  const bool present = change.draft.version.present();
  if (key.presence().load(kRelaxed) != present) key.presence().store(present, kRelaxed);
  if (!is_stamped(bus.header(), key.stamp())) stamp_change(key);
  const Version& dropped = has_history(key) ? HistoryWriter(bus.cache.heap, key).evict(change.seq)
                                            : key.cell().versions[(change.seq - 1) % 2];
  if (dropped.block() != 0) {
    (change.draft.recycler != nullptr ? *change.draft.recycler : writer.recycler)
        .retire(bus.cache.heap, dropped);
  }
  if (!present) bus.channels.header().erasures.fetch_add(1, kRelaxed);
}

}  // namespace

Change& ChangeSet::add(std::string_view name) {
  is_resolved_ = false;
  lock_order_.push_back(static_cast<std::uint16_t>(changes_.size()));
  return changes_.emplace_back(Change{{name}});
}

void ChangeSet::clear() noexcept {
  changes_.clear();
  lock_order_.clear();
}

[[gnu::noinline]] Status ChangeSet::blame(const Change& change, Status status) noexcept {
  attempt_ = {change.target.name, change.draft.bytes.size(), change.draft.version.type};
  return status;
}

// Even a key that is to stay absent is made, since its lock is what keeps others from writing it.
[[gnu::noinline]] Status ChangeSet::resolve_all() noexcept {
  const Cache& cache = bus_.cache;
  const Change* missing = nullptr;
  std::size_t missing_count = 0;
  for (Change& change : changes_) {
    change.target.key = cache.index.find(change.target.name);
    if (change.target.key) continue;
    if (change.draft.expected.value_or(0) != 0) return Status::unmet;
    missing = &change;
    ++missing_count;
  }
  const auto try_make = [&](Slice& slice) -> Status {
    const SetupScope setup(cache);
    if (!setup) return blame(*missing, {Status::setup_locked, setup.blocker()});
    // All the dropping comes first, or it might take the keys that were just made.
    for (std::size_t left = std::exchange(missing_count, 0); left != 0 && !slice.is_spent(); --left)
      bus_.maintenance.drop_some_erased_keys(slice);
    for (Change& change : changes_) {
      Key& key = change.target.key;
      key = cache.index.find(change.target.name);
      if (!key) key = cache.keys.make(change.target.name, slice);
      if (!key) return blame(change, Status::no_room);
    }
    return Status::done;
  };
  if (missing != nullptr) {
    if (const Status made = make_keys(bus_, try_make); !made.ok()) return made;
  }
  std::ranges::sort(lock_order_, {},
                    [this](std::uint16_t place) { return changes_[place].target.key.number(); });
  is_resolved_ = true;
  return Status::done;
}

void ChangeSet::unlock(const TransactionSlot& slot, std::size_t count) const noexcept {
  for (const std::uint16_t place : std::span(lock_order_).first(count))
    changes_[place].target.key.unlock();
  slot.end();
}

// With no lock held, so a writer that is stopped in this key delays nobody through us.
[[gnu::noinline]] Status ChangeSet::clear_the_way(Writer& writer, const Change& change) noexcept {
  const Key& key = change.target.key;
  const Status locked = enter_key(bus_, writer, key, change.draft.holds_claim || !change.writes);
  if (!locked.ok()) return blame(change, locked);
  key.unlock();
  writer.leave();
  return Status::done;
}

Status ChangeSet::lock_all(Writer& writer, const TransactionSlot& slot) noexcept {
  // Each turn ends one bias or repairs one key, unless live writers keep getting in first.
  for (std::size_t turns = 0;; ++turns) {
    slot.begin(changes_[lock_order_.front()].target.key.number(),
               changes_[lock_order_.back()].target.key.number());
    std::size_t locked = 0;
    for (const std::uint16_t place : lock_order_) {
      const Key& key = changes_[place].target.key;
      const ParticipantId holder = slot.holder_for(place);
      if (!key.pass_lock(0, holder) && !lock_soon(key, holder)) [[unlikely]]
        break;
      ++locked;
    }
    if (locked == lock_order_.size()) [[likely]]
      return Status::done;
    unlock(slot, locked);
    const Change& blocked = changes_[lock_order_[locked]];
    if (const Status cleared = clear_the_way(writer, blocked); !cleared.ok()) return cleared;
    if (turns > changes_.size()) return blame(blocked, {Status::key_locked, bus_.self()});
  }
}

Status ChangeSet::check(Change& change) noexcept {
  const Key& key = change.target.key;
  const Draft& draft = change.draft;
  const bool present = key.current().present();
  const bool erasing = !draft.version.present();
  change.seq = 0;
  if (draft.expected && *draft.expected != (present ? key.seq() : 0)) return Status::unmet;
  if (!change.writes || (erasing && !present)) return Status::done;
  if (!is_plain(bus_, key, draft)) [[unlikely]] {
    if (const Status allowed = check_write(bus_, key, draft); !allowed.ok())
      return blame(change, allowed);
    if (goes_to_disk(bus_, key) && !std::exchange(is_logged_, true)) blame(change, Status::done);
  }
  change.seq = key.seq() + 1;
  return Status::done;
}

Status ChangeSet::commit_locked(Writer& writer, const TransactionSlot& slot, std::uint64_t now,
                                bool defers_wakes) noexcept {
  std::uint64_t earlier = 0;
  Status verdict = Status::done;
  for (Change& change : changes_) {
    verdict = check(change);
    if (!verdict.ok()) [[unlikely]]
      break;
    earlier = std::max(earlier, change.target.key.current().time_ns);
  }
  if (verdict.ok() && is_logged_) [[unlikely]]
    verdict = logs_.reserve(changes_);
  if (!verdict.ok()) [[unlikely]] {
    unlock(slot, changes_.size());
    return verdict;
  }

  const std::uint64_t time_ns = writer.slot->take_times(now, earlier, 1);
  for (Change& change : changes_) {
    if (change.seq != 0) stage_change(bus_.cache.heap, change, slot.slot().decision, time_ns);
  }
  if (is_logged_) [[unlikely]]
    logs_.append();
  slot.commit();
  if (is_logged_) [[unlikely]]
    logs_.unlock();

  TransactionPush push(bus_, *writer.slot, writer.outbox, writer.thread_number, defers_wakes);
  for (const Change& change : changes_) {
    if (change.seq == 0) continue;
    change.target.key.commit(change.seq);
    push.add(change.target.key);
  }
  push.release();
  for (const Change& change : changes_) {
    if (change.seq != 0) settle_change(bus_, writer, change);
  }
  unlock(slot, changes_.size());
  push.wake();
  if (is_logged_) [[unlikely]]
    logs_.wake();
  return Status::done;
}

[[gnu::flatten]] Status ChangeSet::try_commit(bool defers_wakes) noexcept {
  is_logged_ = false;
  if (const Status::Code code = bus_.usability(); code != Status::done) [[unlikely]]
    return code;
  if (changes_.empty()) return Status::done;
  Writer* const writer = bus_.channels.writers.mine();
  if (writer == nullptr) [[unlikely]]
    return Status::no_writer;
  const TransactionSlot slot(bus_.channels.header(), writer->number);
  for (;; is_resolved_ = false) {
    if (const Status found = is_resolved_ ? Status::done : resolve_all(); !found.ok()) return found;
    const std::uint64_t now = writer->clock.now();
    Status status = lock_all(*writer, slot);
    if (status.ok()) [[likely]]
      status = commit_locked(*writer, slot, now, defers_wakes);
    if (status.code != Status::key_gone) [[likely]]
      return status;
  }
}

}  // namespace latchbus::detail
