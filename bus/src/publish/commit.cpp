#include "publish/commit.hpp"

#include <algorithm>

#include "keys/history.hpp"
#include "keys/renumberings.hpp"
#include "keys/stamps.hpp"
#include "log/store.hpp"
#include "publish/appending.hpp"
#include "publish/push.hpp"
#include "publish/transaction_commit.hpp"

namespace latchbus::detail {
namespace {

/// What scans need after a commit. Its fence serves the push too.
void announce(const Key& key) {
  const bool present = key.current().present();
  if (key.presence().load(kRelaxed) != present) key.presence().store(present, kRelaxed);
  full_fence();  // [epoch] [stamped] [fan-out] [attention] [hazard]
  stamp_change(key);
}

[[gnu::cold, gnu::noinline]] Status repair_key(Context& bus, Writer& writer, const Key& key,
                                               ParticipantId dead) {
  if (const Status rolled = roll_forward(bus, key, dead); !rolled.ok()) {
    key.set_lock(dead);
    return rolled;
  }
  announce(key);
  bus.channels.biases.forget(key);
  Push push(bus, writer, key, false);
  push.repair();
  HistoryWriter(bus.cache.heap, key).repair();
  key.unlock();
  push.wake();
  return Status::done;
}

/// `done` may also mean that the lock has changed hands meanwhile.
Status free_from_bias(Context& bus, Writer& writer, const Key& key, Bias& bias,
                      ParticipantId holder) {
  const Biases& biases = bus.channels.biases;
  const ParticipantId owner = bias.owner.load();
  const bool is_dead = bus.cache.participants.is_gone(owner);
  const bool is_ours = owner == bus.self() && bias.writer_slot.load() == writer.number;
  if (!is_dead && !is_ours &&
      (!biases.revoke(bias, Biases::Wait::for_barrier) || biases.is_busy(bias, key))) {
    return {Status::key_locked, owner};
  }
  if (!key.pass_lock(holder, bus.self())) return Status::done;
  if (is_dead) return repair_key(bus, writer, key, owner);
  biases.end(bias, key);
  key.unlock();
  return Status::done;
}

[[gnu::noinline]] Status contend_for(Context& bus, Writer& writer, const Key& key,
                                     bool holds_claim) {
  do {
    if (!key.exists()) return Status::key_gone;
    const ParticipantId holder = key.holder();
    Status status = Status::done;
    if (holder == Key::kUnsettled) {
      if (const SetupScope settling(bus.cache); !settling)
        status = {Status::setup_locked, settling.blocker()};
    } else if (Bias* const bias = bus.channels.biases.find(holder)) {
      // One that would only be refused must not cost the publisher its bias, nor make a system
      // call.
      const ParticipantId owner = holds_claim ? 0 : bus.cache.claims.exclusive_owner(key);
      status = owner != 0 ? Status(Status::exclusive, owner)
                          : free_from_bias(bus, writer, key, *bias, holder);
    } else if (TransactionSlot::stands_behind(bus.channels.header(), key, holder)) {
      const TransactionSlot slot = TransactionSlot::of_holder(bus.channels.header(), holder);
      const ParticipantId owner = slot.slot().owner.load();
      status = bus.cache.participants.is_gone(owner) ? repair_transaction(bus, slot, owner)
                                                     : Status(Status::key_locked, owner);
    } else if (holder != 0 && !bus.cache.participants.is_gone(holder)) {
      status = {Status::key_locked, holder};
    } else if (holder != 0 && key.pass_lock(holder, bus.self())) {
      status = repair_key(bus, writer, key, holder);
    }
    if (!status.ok()) return status;
  } while (!key.pass_lock(0, bus.self()));
  return Status::done;
}

/// Whether this writer may give the key a value of this type.
Status check_access(const Context& bus, const Key& key, TypeId type, bool holds_claim) {
  const KeyCell& cell = key.cell();
  if (const ParticipantId owner = holds_claim ? 0 : bus.cache.claims.exclusive_owner(key)) {
    return {Status::exclusive, owner};
  }
  const TypeId present = cell.type.load(kRelaxed);
  if (!bus.cache.types.same(present, type) &&
      (key.current().present() || bus.cache.claims.is_claimed(key))) {
    return Status::key_has_type(present);
  }
  return Status::done;
}

Status check_access(const Context& bus, const Key& key, const Draft& draft) {
  const TypeId type = draft.version.present() ? draft.version.type : key.cell().type.load(kRelaxed);
  return check_access(bus, key, type, draft.holds_claim);
}

/// An erase must work on a full bus, with whatever history the key has.
Status conform_history(const Context& bus, const Key& key, const Draft& draft) {
  const bool conforms =
      !HistoryWriter::applies_to(key.cell()) || HistoryWriter(bus.cache.heap, key).conform();
  return conforms || !draft.version.present() ? Status::done : Status::no_room;
}

/// Under another version of a struct, the same bytes may be another value.
bool holds_same_value(const Key& key, const Draft& draft) {
  const Version& current = key.current();
  if (!current.present() || current.type != draft.version.type ||
      current.size() != draft.bytes.size())
    return false;
  return draft.bytes.empty() ||
         std::memcmp(key.bytes_of(current).data(), draft.bytes.data(), draft.bytes.size()) == 0;
}

/// `done` with no number means go ahead; with one, that there is nothing to do.
[[gnu::noinline]] Status check(const Context& bus, const Key& key, const Draft& draft) {
  const bool present = key.current().present();
  if (!draft.version.present() && !present) return Status::unmet;
  if (const Status access = check_access(bus, key, draft); !access.ok()) return access;
  if (draft.expected && *draft.expected != (present ? key.seq() : 0)) return Status::unmet;
  if (draft.skip_unchanged && holds_same_value(key, draft)) return Status::done_at(key.seq());
  return conform_history(bus, key, draft);
}

Run run_of(const Draft& draft) { return {draft.bytes.data(), draft.bytes.size()}; }

/// Stands for a `LoggedChange` where the key goes to no log.
struct NoLogs {
  static void append(Seq /*seq*/, const Draft& /*draft*/) noexcept {}
  static void unlock() noexcept {}
  static Status finish(Seq seq, const Draft& /*draft*/) noexcept { return Status::done_at(seq); }
};

/// From the point where nothing can fail, to the end.
template <class Logs>
Status apply(Context& bus, Writer& writer, const Key& key, Draft& draft, Push& push,
             std::uint64_t now, bool has_history, Logs&& logs) {
  const Seq seq = key.seq() + 1;
  draft.version.time_ns = writer.slot->take_times(now, key.current().time_ns, 1);
  if (draft.block) key.adopt(std::exchange(draft.block, {}), seq, draft.version);
  if (has_history) HistoryWriter(bus.cache.heap, key).add(seq, draft.version);
  key.stage(seq, draft.version);
  push.stage(seq, draft.version, run_of(draft));
  logs.append(seq, draft);
  key.commit(seq);
  logs.unlock();
  push.publish();

  announce(key);
  push.follow_up(run_of(draft));
  const Version& dropped = has_history ? HistoryWriter(bus.cache.heap, key).evict(seq)
                                       : key.cell().versions[(seq - 1) % 2];
  Recycler& recycler = draft.recycler != nullptr ? *draft.recycler : writer.recycler;
  if (dropped.block() != 0) recycler.retire(bus.cache.heap, dropped);
  if (draft.observer != nullptr)
    draft.observer->on_commit(writer, key, push, is_plain(bus, key, draft));
  key.unlock();
  writer.leave();
  push.wake();
  if (draft.version.form == Form::held) recycler.prepare(bus.cache.segment, bus.cache.heap);
  if (!draft.version.present()) bus.channels.header().erasures.fetch_add(1, kRelaxed);
  return logs.finish(seq, draft);
}

[[gnu::noinline]] Status check_and_apply(Context& bus, Writer& writer, const Key& key, Draft& draft,
                                         Push& push, std::uint64_t now) {
  LoggedChange logs(bus, key);
  const bool logged = goes_to_disk(bus, key);
  Status verdict = check(bus, key, draft);
  if (verdict.ok() && verdict.seq == 0) verdict = push.reserve(draft.version, run_of(draft), now);
  if (verdict.ok() && verdict.seq == 0 && logged) verdict = logs.reserve(draft);
  if (!verdict.ok() || verdict.seq != 0) {
    key.unlock();
    writer.leave();
    return verdict.ok() && logged ? confirm_logged(bus, key, verdict.seq) : verdict;
  }
  // Others have appended during its copy, and `max_age` counts on a log's times being in order.
  if (logged && draft.bytes.size() >= Extent::kLeastBytes) now = writer.clock.now();
  if (draft.version.present()) key.cell().type.store(draft.version.type, kRelaxed);
  draft.version.if_absent = draft.expected == Seq{0};
  const bool has_history = key.cell().history.load(kRelaxed) != 0;
  return logged ? apply(bus, writer, key, draft, push, now, has_history, logs)
                : apply(bus, writer, key, draft, push, now, has_history, NoLogs{});
}

}  // namespace

Status lock_key(Context& bus, Writer& writer, const Key& key) noexcept {
  writer.note(key);
  if (key.pass_lock(0, bus.self())) [[likely]]
    return Status::done;
  return contend_for(bus, writer, key, true);
}

Status check_write(const Context& bus, const Key& key, const Draft& draft) noexcept {
  const Status access = check_access(bus, key, draft);
  return access.ok() ? conform_history(bus, key, draft) : access;
}

Status enter_key(Context& bus, Writer& writer, const Key& key, bool holds_claim) noexcept {
  writer.enter(key);
  if (key.pass_lock(0, bus.self())) [[likely]]
    return Status::done;
  const Status locked = contend_for(bus, writer, key, holds_claim);
  if (!locked.ok()) writer.leave();
  return locked;
}

[[gnu::flatten]] Status commit(Context& bus, Writer& writer, const Key& key,
                               Draft& draft) noexcept {
  const std::uint64_t now = writer.clock.now();
  const Status locked = enter_key(bus, writer, key, draft.holds_claim);
  return locked.ok() ? commit_entered(bus, writer, key, draft, now) : locked;
}

Status commit_entered(Context& bus, Writer& writer, const Key& key, Draft& draft,
                      std::uint64_t now) noexcept {
  Push push(bus, writer, key, draft.defers_wakes);
  if (draft.backpressure) draft.version.is_lossless = true;
  if (draft.backpressure || !is_plain(bus, key, draft)) [[unlikely]]
    return check_and_apply(bus, writer, key, draft, push, now);
  static_cast<void>(
      push.reserve(draft.version, run_of(draft), now));  // Only back-pressure refuses.
  return apply(bus, writer, key, draft, push, now, false, NoLogs{});
}

Status commit_restored(Context& bus, Writer& writer, const Key& key, Draft& draft, Seq expected,
                       Seq least) noexcept {
  if (const Status locked = lock_key(bus, writer, key); !locked.ok()) return locked;
  Status verdict = key.seq() == expected ? Status::done : Status::unmet;
  if (verdict.ok() && draft.version.present())
    verdict = check_access(bus, key, draft.version.type, true);
  if (!verdict.ok()) {
    key.unlock();
    return verdict;
  }
  HistoryWriter(bus.cache.heap, key).discard();
  const Version replaced = key.current();
  Seq seq = std::max(least, expected + 1);
  // The number chooses the slot, which must not be the one that readers are using.
  if (seq % 2 == expected % 2 && replaced.was_written()) ++seq;
  note_renumbering(bus.cache.segment, key.number(), expected, seq);
  if (seq % 2 == expected % 2) {
    key.stage(expected + 1, replaced);
    key.commit(expected + 1);
  }
  if (draft.version.present()) key.cell().type.store(draft.version.type, kRelaxed);
  if (draft.block) key.adopt(std::exchange(draft.block, {}), seq, draft.version);
  key.stage(seq, draft.version);
  key.commit(seq);

  announce(key);
  // A channel's times must rise, so a version with an old one goes through none.
  Push push(bus, writer, key, false);
  push.report_loss();
  if (replaced.block() != 0) writer.recycler.retire(bus.cache.heap, replaced);
  key.unlock();
  push.wake();
  if (!draft.version.present()) bus.channels.header().erasures.fetch_add(1, kRelaxed);
  return Status::done_at(seq);
}

void release_orphaned_logs(Context& bus) {
  StoreControl* const control = bus.store.control();
  for (LogNumber number = 0; control != nullptr && number < control->log_limit.load(); ++number) {
    LogSlot& slot = control->logs[number];
    if (const ParticipantId copier = slot.copier.load();
        copier != 0 && bus.cache.participants.is_gone(copier)) {
      replace_if(slot.copier, copier, 0);  // [copier]
    }
    const ParticipantId holder = slot.holder.load();
    if (holder == 0 || !bus.cache.participants.is_gone(holder)) continue;
    const Key key = Key::from_id(bus.cache.segment, slot.noted_key.load());
    if (!key) {
      take_over_log(bus, number, holder);
      continue;
    }
    Writer* const writer = bus.channels.writers.mine();
    const Status locked = writer != nullptr ? lock_key(bus, *writer, key) : Status::no_writer;
    if (locked.ok()) key.unlock();
    if (locked.code == Status::store_failed) throw_status(bus, locked);
  }
}

Status claim_key(Context& bus, Writer& writer, const Key& key, TypeId type,
                 const Block& claim) noexcept {
  writer.note(key);
  const Status locked =
      key.pass_lock(0, bus.self()) ? Status::done : contend_for(bus, writer, key, false);
  if (!locked.ok()) return locked;
  const Status access = check_access(bus, key, type, false);
  if (access.ok()) {
    key.cell().type.store(type, kRelaxed);
    bus.cache.claims.add(key, claim);
  }
  key.unlock();
  return access;
}

}  // namespace latchbus::detail
