#include "publish/commit.hpp"

#include <algorithm>

#include "keys/history.hpp"
#include "keys/stamps.hpp"
#include "log/store.hpp"
#include "publish/appending.hpp"
#include "publish/fan_out.hpp"

namespace latchbus::detail {
namespace {

/// What follows a commit, or might have: stamps, dirty marks and sleepers.
void announce(const Key& key, FanOut& fan_out, const Draft* draft) {
  const bool present = key.current().present();
  if (key.presence().load(kRelaxed) != present) key.presence().store(present, kRelaxed);
  full_fence();  // [epoch] [fan-out] [dirty] [sleep] [hazard]
  stamp_change(key);
  fan_out.follow_up(key.seq(), draft);
}

[[gnu::cold, gnu::noinline]] Status repair_key(Context& bus, const Writer& writer, const Key& key,
                                               ParticipantId dead) {
  if (const Status rolled = roll_forward(bus, key, dead); !rolled.ok()) {
    key.set_lock(dead);
    return rolled;
  }
  FanOut fan_out(bus, writer, key);
  announce(key, fan_out, nullptr);
  HistoryWriter(bus.cache.heap, key).repair();
  key.unlock();
  fan_out.wake();
  return Status::done;
}

[[gnu::noinline]] Status contend_for(Context& bus, const Writer& writer, const Key& key) {
  do {
    if (!key.exists()) return Status::key_gone;
    const ParticipantId holder = key.holder();
    if (holder == Key::kUnsettled) {
      if (const SetupScope settling(bus.cache); !settling)
        return Status(Status::setup_locked, settling.blocker());
    } else if (holder != 0) {
      if (!bus.cache.participants.is_gone(holder)) return {Status::key_locked, holder};
      if (!key.pass_lock(holder, bus.self())) continue;
      if (const Status repaired = repair_key(bus, writer, key, holder); !repaired.ok())
        return repaired;
    }
  } while (!key.pass_lock(0, bus.self()));
  return Status::done;
}

/// Whether this writer may give the key a value of this type.
Status check_access(const Context& bus, const Key& key, TypeId type, bool holds_claim) {
  const KeyCell& cell = key.cell();
  const std::uint32_t claim = cell.claim.load(kRelaxed);
  if ((claim & kExclusive) != 0 && !holds_claim && bus.cache.is_claimed(cell)) {
    return {Status::exclusive, claim & ~kExclusive};
  }
  const TypeId present = cell.type.load(kRelaxed);
  if (!bus.cache.types.same(present, type) &&
      (key.current().present() || bus.cache.is_claimed(cell))) {
    return Status::key_has_type(present);
  }
  return Status::done;
}

bool holds_same_bytes(const Key& key, const Draft& draft) {
  const Version& current = key.current();
  if (!current.present() || current.size() != draft.bytes.size()) return false;
  return draft.bytes.empty() ||
         std::memcmp(key.bytes_of(current).data(), draft.bytes.data(), draft.bytes.size()) == 0;
}

/// Whether only back-pressure could stop the draft, and the key has no history or log to keep.
bool is_plain(const Context& bus, const Key& key, const Draft& draft) {
  const KeyCell& cell = key.cell();
  return draft.version.present() && !draft.expected && !draft.skip_unchanged &&
         cell.type.load(kRelaxed) == draft.version.type &&
         (draft.holds_claim || (cell.claim.load(kRelaxed) & kExclusive) == 0) &&
         !HistoryWriter::applies_to(cell) && !goes_to_disk(bus, key);
}

/// `done` with no number means go ahead; with one, that there is nothing to do.
[[gnu::noinline]] Status check(const Context& bus, const Key& key, const FanOut& fan_out,
                               const Draft& draft) {
  const bool erasing = !draft.version.present();
  const bool present = key.current().present();
  if (erasing && !present) return Status::unmet;
  const TypeId type = erasing ? key.cell().type.load(kRelaxed) : draft.version.type;
  if (const Status access = check_access(bus, key, type, draft.holds_claim); !access.ok()) {
    return access;
  }
  if (draft.expected && *draft.expected != (present ? key.seq() : 0)) return Status::unmet;
  if (draft.skip_unchanged && holds_same_bytes(key, draft)) return Status::done_at(key.seq());
  // An erase must work on a full bus, with whatever history the key has.
  if (HistoryWriter::applies_to(key.cell()) && !HistoryWriter(bus.cache.heap, key).conform() &&
      !erasing) {
    return Status::no_room;
  }
  return draft.backpressure ? fan_out.find_room(draft) : Status::done;
}

void link_block(const Writer& writer, const Key& key, Seq seq, Draft& draft) {
  // The way here has been long enough for a subscriber that polls to take the line back.
  if (draft.hint != nullptr) draft.hint->begin_hand_off();
  key.adopt(std::exchange(draft.block, {}), seq, draft.version.time_ns, writer.number);
}

/// Stands for a `LoggedChange` where the key goes to no log.
struct NoLogs {
  static void append(Seq /*seq*/, const Draft& /*draft*/) noexcept {}
  static void unlock() noexcept {}
  static Status finish(Seq seq, const Draft& /*draft*/) noexcept { return Status::done_at(seq); }
};

/// From the point where nothing can fail, to the end.
template <class Logs>
Status apply(Context& bus, Writer& writer, const Key& key, Draft& draft, std::uint64_t now,
             bool has_history, Logs&& logs) {
  FanOut fan_out(bus, writer, key);
  const Seq seq = key.seq() + 1;
  draft.version.time_ns = writer.take_times(now, key.current().time_ns, 1);
  if (draft.block) link_block(writer, key, seq, draft);
  if (has_history) HistoryWriter(bus.cache.heap, key).add(seq, draft.version);
  key.stage(seq, draft.version);
  logs.append(seq, draft);
  key.commit(seq);
  logs.unlock();
  fan_out.push(seq, draft);

  announce(key, fan_out, &draft);
  const Version& dropped = has_history ? HistoryWriter(bus.cache.heap, key).evict(seq)
                                       : key.cell().versions[(seq - 1) % 2];
  Recycler& recycler = draft.recycler != nullptr ? *draft.recycler : writer.recycler;
  if (dropped.block() != 0) recycler.retire(bus.cache.heap, dropped);
  if (draft.observer != nullptr) draft.observer->on_commit(writer, key, is_plain(bus, key, draft));
  key.unlock();
  fan_out.wake(draft.defers_wakes);
  if (draft.version.form == Form::held) recycler.prepare(bus.cache.segment, bus.cache.heap);
  if (!draft.version.present()) bus.channels.header().erasures.fetch_add(1, kRelaxed);
  return logs.finish(seq, draft);
}

[[gnu::noinline]] Status check_and_apply(Context& bus, Writer& writer, const Key& key, Draft& draft,
                                         std::uint64_t now) {
  LoggedChange logs(bus, key);
  const bool logged = goes_to_disk(bus, key);
  Status verdict = check(bus, key, FanOut(bus, writer, key), draft);
  if (verdict.ok() && verdict.seq == 0 && logged) verdict = logs.reserve(draft);
  if (!verdict.ok() || verdict.seq != 0) {
    key.unlock();
    return verdict.ok() && logged ? confirm_logged(bus, key, verdict.seq) : verdict;
  }
  if (draft.version.present()) key.cell().type.store(draft.version.type, kRelaxed);
  draft.version.if_absent = draft.expected == Seq{0};
  const bool has_history = key.cell().history.load(kRelaxed) != 0;
  return logged ? apply(bus, writer, key, draft, now, has_history, logs)
                : apply(bus, writer, key, draft, now, has_history, NoLogs{});
}

}  // namespace

Status lock_key(Context& bus, Writer& writer, const Key& key) noexcept {
  writer.note(key);
  if (key.pass_lock(0, bus.self())) [[likely]]
    return Status::done;
  return contend_for(bus, writer, key);
}

[[gnu::flatten]] Status commit(Context& bus, Writer& writer, const Key& key,
                               Draft& draft) noexcept {
  const std::uint64_t now = writer.clock.now();
  if (const Status locked = lock_key(bus, writer, key); !locked.ok()) return locked;
  if (draft.backpressure || !is_plain(bus, key, draft)) [[unlikely]]
    return check_and_apply(bus, writer, key, draft, now);
  return apply(bus, writer, key, draft, now, false, NoLogs{});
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
  if (seq % 2 == expected % 2 && replaced.was_written()) {
    ++seq;
  } else if (seq % 2 == expected % 2) {
    key.stage(expected + 1, replaced);
    key.commit(expected + 1);
  }
  if (draft.version.present()) key.cell().type.store(draft.version.type, kRelaxed);
  if (draft.block) link_block(writer, key, seq, draft);
  key.stage(seq, draft.version);
  key.commit(seq);

  // Queues are in the order of time, so a version with an old one can only be marked dirty.
  FanOut fan_out(bus, writer, key);
  announce(key, fan_out, nullptr);
  if (replaced.block() != 0) writer.recycler.retire(bus.cache.heap, replaced);
  key.unlock();
  fan_out.wake();
  if (!draft.version.present()) bus.channels.header().erasures.fetch_add(1, kRelaxed);
  return Status::done_at(seq);
}

void release_orphaned_logs(Context& bus) {
  StoreControl* const control = bus.store.control();
  for (LogNumber number = 0; control != nullptr && number < control->log_limit.load(); ++number) {
    const LogSlot& slot = control->logs[number];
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
                 bool exclusive) noexcept {
  if (const Status locked = lock_key(bus, writer, key); !locked.ok()) return locked;
  const Status access = check_access(bus, key, type, false);
  if (access.ok()) {
    key.cell().type.store(type, kRelaxed);
    key.cell().claim.store(bus.self() | (exclusive ? kExclusive : 0));
  }
  key.unlock();
  return access;
}

void release_claim(const Context& bus, const Key& key, bool exclusive) noexcept {
  // While the claim is ours the key cannot be dropped, so the word is still a claim.
  const std::uint32_t claim = bus.self() | (exclusive ? kExclusive : 0);
  if (key.cell().claim.load() == claim && key.exists()) replace_if(key.cell().claim, claim, 0);
}

}  // namespace latchbus::detail
