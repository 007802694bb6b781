#include "commit.hpp"

#include <algorithm>

#include "audience.hpp"
#include "history.hpp"
#include "stamps.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint32_t kExclusive = std::uint32_t{1} << 31;  // In `KeyCell::claim`.

/// What follows a commit, or might have: the fingerprint, stamps, dirty marks and sleepers.
void announce(const Key& key, Audience& audience, const Draft* draft) {
  const Version& version = key.current();
  const Hash hash = version.form != Form::held ? known_hash(key.segment(), version) : 0;
  key.fingerprint().store(key.fingerprint_for(key.seq(), version.form, hash), kRelaxed);
  full_fence();  // [epoch] [audience] [dirty] [sleep] [hold]
  stamp_change(key);
  audience.follow_up(key.seq(), draft);
}

[[gnu::cold, gnu::noinline]] void repair_key(Attachment& bus, const Writer& writer,
                                             const Key& key) {
  Audience audience(bus, writer, key);
  announce(key, audience, nullptr);
  HistoryWriter(bus.store.heap, key).repair();
  key.unlock();
  audience.wake();
}

[[gnu::noinline]] Outcome contend_for(Attachment& bus, const Writer& writer, const Key& key) {
  do {
    if (!key.exists()) return Status::key_gone;
    const ParticipantId holder = key.holder();
    if (holder == Key::kUnsettled) {
      if (const SetupScope settling(bus.store); !settling) return settling.refusal();
    } else if (holder != 0) {
      if (!bus.store.participants.is_gone(holder)) return {Status::key_locked, holder};
      if (key.pass_lock(holder, bus.self())) repair_key(bus, writer, key);
    }
  } while (!key.pass_lock(0, bus.self()));
  return Status::done;
}

/// Whether this writer may give the key a value of this type.
Outcome check_access(const Attachment& bus, const Key& key, TypeId type, bool holds_claim) {
  const KeyCell& cell = key.cell();
  const std::uint32_t claim = cell.claim.load(kRelaxed);
  if ((claim & kExclusive) != 0 && !holds_claim && is_claimed(bus, cell)) {
    return {Status::exclusive, claim & ~kExclusive};
  }
  const TypeId present = cell.type.load(kRelaxed);
  if (!bus.store.types.same(present, type) && (key.current().present() || is_claimed(bus, cell))) {
    return {Status::type_mismatch, present};
  }
  return Status::done;
}

bool holds_same_bytes(const Key& key, const Draft& draft) {
  const Version& current = key.current();
  if (!current.present() || current.size() != draft.bytes.size()) return false;
  const void* bytes = current.data.data();
  if (current.block() != 0) bytes = key.segment().at<ValueHeader>(current.block())->bytes();
  return draft.bytes.empty() || std::memcmp(bytes, draft.bytes.data(), draft.bytes.size()) == 0;
}

/// Whether `check` would surely let the draft go ahead, and the key has no history to keep.
bool is_routine(const KeyCell& cell, const Draft& draft) {
  return draft.version.present() && !draft.expected && !draft.skip_unchanged &&
         !draft.backpressure && cell.type.load(kRelaxed) == draft.version.type &&
         (draft.holds_claim || (cell.claim.load(kRelaxed) & kExclusive) == 0) &&
         !HistoryWriter::applies_to(cell);
}

/// `done` with no number means go ahead; with one, that there is nothing to do.
[[gnu::noinline]] Outcome check(const Attachment& bus, const Key& key, const Audience& audience,
                                const Draft& draft) {
  const bool erasing = !draft.version.present();
  const bool present = key.current().present();
  if (erasing && !present) return Status::unmet;
  const TypeId type = erasing ? key.cell().type.load(kRelaxed) : draft.version.type;
  if (const Outcome access = check_access(bus, key, type, draft.holds_claim); !access.ok()) {
    return access;
  }
  if (draft.expected && *draft.expected != (present ? key.seq() : 0)) return Status::unmet;
  if (draft.skip_unchanged && holds_same_bytes(key, draft)) return {Status::done, 0, key.seq()};
  // An erase must work on a full bus, with whatever history the key has.
  if (HistoryWriter::applies_to(key.cell()) && !HistoryWriter(bus.store.heap, key).conform() &&
      !erasing) {
    return Status::no_room;
  }
  return draft.backpressure ? audience.find_room(draft) : Status::done;
}

std::uint64_t next_time(const Writer& writer, const Key& key, std::uint64_t now) {
  const std::uint64_t earlier =
      std::max(key.current().time_ns, writer.slot->last_time_ns.load(kRelaxed));
  const std::uint64_t time_ns = std::max(now, earlier + 1);
  writer.slot->last_time_ns.store(time_ns, kRelaxed);
  return time_ns;
}

/// Dying after this and before the commit leaves a block that names the key in vain, for repair.
void link_block(const Writer& writer, const Key& key, Seq seq, Draft& draft) {
  // The way here has been long enough for a subscriber that polls to take the line back.
  if (draft.hint != nullptr) draft.hint->begin_hand_off();
  ValueHeader& header = *key.segment().at<ValueHeader>(draft.block.ref());
  header.seq.store(seq, kRelaxed);
  header.time_ns.store(draft.version.time_ns, kRelaxed);
  header.writer_slot.store(writer.number, kRelaxed);
  for (Word& mask : header.queued_for) mask.store(0, kRelaxed);
  std::exchange(draft.block, {}).set(key.as_parent());
}

[[gnu::noinline]] void retire_version(const Heap& heap, Writer& writer, const Version& version) {
  const Block block = heap.locate(version.block());
  heap.retire(block, version.form == Form::held ? Role::retired : Role::idle);
  writer.recycler.remember(block);
}

}  // namespace

Outcome lock_key(Attachment& bus, Writer& writer, const Key& key) noexcept {
  writer.note(key);
  if (key.pass_lock(0, bus.self())) [[likely]]
    return Status::done;
  return contend_for(bus, writer, key);
}

[[gnu::flatten]] Outcome commit(Attachment& bus, Writer& writer, const Key& key,
                                Draft& draft) noexcept {
  const std::uint64_t now = writer.clock.now();
  if (const Outcome locked = lock_key(bus, writer, key); !locked.ok()) return locked;
  Audience audience(bus, writer, key);
  bool has_history = false;
  if (!is_routine(key.cell(), draft)) [[unlikely]] {
    const Outcome verdict = check(bus, key, audience, draft);
    if (!verdict.ok() || verdict.seq != 0) {
      key.unlock();
      return verdict;
    }
    if (draft.version.present()) key.cell().type.store(draft.version.type, kRelaxed);
    has_history = key.cell().history.load(kRelaxed) != 0;
  }

  const Seq seq = key.seq() + 1;
  draft.version.time_ns = next_time(writer, key, now);
  if (draft.block) link_block(writer, key, seq, draft);
  if (has_history) HistoryWriter(bus.store.heap, key).record(seq, draft.version);
  key.stage(seq, draft.version);
  key.commit(seq);
  audience.push(seq, draft);

  announce(key, audience, &draft);
  const Version& dropped = has_history ? HistoryWriter(bus.store.heap, key).evict(seq)
                                       : key.cell().versions[(seq - 1) % 2];
  if (dropped.block() != 0) retire_version(bus.store.heap, writer, dropped);
  key.unlock();
  audience.wake();
  if (draft.version.form == Form::held) writer.recycler.prepare(bus.store.segment, bus.store.heap);
  if (!draft.version.present()) bus.annex().erasures.fetch_add(1, kRelaxed);
  return {Status::done, 0, seq};
}

bool is_claimed(const Attachment& bus, const KeyCell& cell) noexcept {
  const std::uint32_t claim = cell.claim.load();
  return claim != 0 && !bus.store.participants.is_gone(claim & ~kExclusive);
}

Outcome claim_key(Attachment& bus, Writer& writer, const Key& key, TypeId type,
                  bool exclusive) noexcept {
  if (const Outcome locked = lock_key(bus, writer, key); !locked.ok()) return locked;
  const Outcome access = check_access(bus, key, type, false);
  if (access.ok()) {
    key.cell().type.store(type, kRelaxed);
    key.cell().claim.store(bus.self() | (exclusive ? kExclusive : 0));
  }
  key.unlock();
  return access;
}

void release_claim(const Attachment& bus, const Key& key, bool exclusive) noexcept {
  // While the claim is ours the key cannot be dropped, so the word is still a claim.
  const std::uint32_t claim = bus.self() | (exclusive ? kExclusive : 0);
  if (key.cell().claim.load() == claim && key.exists()) replace_if(key.cell().claim, claim, 0);
}

}  // namespace latchbus::detail
