#include "heap/setup_lock.hpp"

namespace latchbus::detail {

ParticipantId SetupLock::try_lock() const noexcept {
  for (;;) {
    const ParticipantId holder = state().holder.load();
    if (holder != 0 && !participants_.is_gone(holder)) return holder;
    if (!replace_if(state().holder, holder, participants_.self())) continue;
    if (state().noted_link.load() != 0) settle_link();
    return 0;
  }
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

void SetupLock::settle_link() const noexcept {
  const auto& link = *segment_.at_offset<std::atomic<Ref>>(state().noted_link.load());
  segment_.header().structure_version.fetch_add(1);
  heap_.retire_orphans(as_parent(link), [&](Ref block) { return block == link.load(); });
  state().noted_link.store(0);
}

}  // namespace latchbus::detail
