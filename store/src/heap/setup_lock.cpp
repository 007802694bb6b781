#include "heap/setup_lock.hpp"

#include "base/backoff.hpp"

namespace latchbus::detail {

ParticipantId SetupLock::try_lock() const noexcept {
  for (;;) {
    const ParticipantId holder = state().holder.load();
    if (holder != 0 && !participants_.is_gone(holder)) {
      set_bits(state().is_wanted, 1);
      return holder;
    }
    if (!replace_if(state().holder, holder, participants_.self())) continue;
    state().holds.store(state().holds.load(kRelaxed) + 1, kRelaxed);
    if (state().noted_link.load() != 0) settle_link();
    return 0;
  }
}

void SetupLock::give_way() const noexcept {
  if (!replace_if(state().is_wanted, 1, 0)) return;
  const std::uint64_t holds = state().holds.load(kRelaxed);
  for (Backoff backoff(2 * Backoff::kLongestNap);
       state().holds.load(kRelaxed) == holds && backoff.wait();) {
  }
}

bool SetupLock::spin_until_free(Duration timeout) const noexcept {
  for (const Clock::time_point deadline = deadline_after(timeout); state().holder.load() != 0;) {
    if (Clock::now() >= deadline) return false;
    relax_cpu();
  }
  return true;
}

void SetupLock::replace(std::atomic<Ref>& link, const Block& block) const noexcept {
  // From here until the note is cleared, two blocks may name the link. It says which one stays.
  state().noted_link.store(segment_.offset_of(&link));
  if (block) block.set(as_parent(link));
  if (const Ref old = link.exchange(block.ref())) {
    segment_.header().structure_version.fetch_add(1);
    heap_.free(heap_.locate(old));
  }
  state().noted_link.store(0);
}

Block SetupLock::take_from(std::atomic<Ref>& link) const noexcept {
  state().noted_link.store(segment_.offset_of(&link));
  const Block block = heap_.locate(link.exchange(0));
  block.set({Role::taken, participants_.self()});
  state().noted_link.store(0);
  return block;
}

void SetupLock::settle_link() const noexcept {
  const auto& link = *segment_.at_offset<std::atomic<Ref>>(state().noted_link.load());
  segment_.header().structure_version.fetch_add(1);
  heap_.retire_orphans(as_parent(link), [&](Ref block) { return block == link.load(); });
  state().noted_link.store(0);
}

}  // namespace latchbus::detail
