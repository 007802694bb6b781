#include "heap/chunks.hpp"

namespace latchbus::detail {

Block Chunks::take(std::uint32_t length) const noexcept {
  std::uint32_t streak = 0;
  for (std::uint32_t first = 0; first < segment_.chunk_count(); first += kChunksPerGroup) {
    if ((group_offers(first).load() & kOffersFreeChunk) == 0) {
      streak = 0;
      continue;
    }
    bool any_free = false;
    std::uint32_t chunk = first;
    for (; chunk < group_end(first); ++chunk) {
      streak = is_free(chunk) ? streak + 1 : 0;
      any_free = any_free || streak != 0;
      if (streak < length) continue;
      const std::uint32_t head = chunk + 1 - length;
      if (gather(head, length)) return run_at(head);
      streak = 0;
    }
    if (chunk < first + kChunksPerGroup) break;  // The last group keeps its offer for what grows.
    if (!any_free) withdraw_from_group(first, kOffersFreeChunk);
  }
  return {};
}

bool Chunks::gather(std::uint32_t head, std::uint32_t length) const noexcept {
  const auto claim = [&](std::uint32_t chunk, BlockState state) {
    return replace_if(segment_.chunk(chunk).state, 0, state.bits());
  };
  if (!claim(head, {Role::assembling, self_})) return false;
  for (std::uint32_t chunk = head + 1; chunk < head + length; ++chunk) {
    if (claim(chunk, {Role::follower, head})) continue;
    give_back(head);
    return false;
  }
  segment_.chunk(head).length.store(length, kRelaxed);
  segment_.chunk(head).cursor.store(0, kRelaxed);
  withdraw(head, kListsChannels | kListsClaims);
  return true;
}

void Chunks::give_back(std::uint32_t head) const noexcept {
  run_at(head).set({Role::assembling, self_});
  std::uint32_t end = head + 1;
  while (end < segment_.chunk_count() && state_of(end) == BlockState(Role::follower, head)) ++end;
  for (std::uint32_t chunk = end; chunk-- > head;) run_at(chunk).set(Role::free);
  full_fence();  // [offer] Pairs with the read-modify-write that withdraws one.
  offer_free(head, end);
}

void Chunks::offer_free(std::uint32_t first, std::uint32_t end) const noexcept {
  for (std::uint32_t chunk = first - first % kChunksPerGroup; chunk < end;
       chunk += kChunksPerGroup) {
    set_bits(group_offers(chunk), kOffersFreeChunk);
  }
}

void Chunks::withdraw_from_group(std::uint32_t first, std::uint64_t what) const noexcept {
  group_offers(first).fetch_and(~what);
  for (std::uint32_t chunk = first; chunk < group_end(first); ++chunk) {
    const bool offered = what == kOffersFreeChunk
                             ? is_free(chunk)
                             : (segment_.chunk(chunk).offers.load() & what) != 0;
    if (offered) return set_bits(group_offers(first), what);
  }
}

void Chunks::withdraw_from_groups(std::uint64_t what) const noexcept {
  for (std::uint32_t first = 0; first < segment_.chunk_count(); first += kChunksPerGroup) {
    if ((group_offers(first).load() & what) != 0) withdraw_from_group(first, what);
  }
}

bool Chunks::grow_for(std::uint32_t length) const noexcept {
  const std::uint32_t have = segment_.chunk_count();
  std::uint32_t free_at_end = 0;
  while (free_at_end < length && is_free(have - 1 - free_at_end)) ++free_at_end;
  offer_free(have - free_at_end, have);
  const std::uint32_t needed = have + length - free_at_end;
  if (needed == have) return true;  // Someone else has just made room.

  int error = 0;
  if (needed <= segment_.chunk_limit()) {
    // Steps are small beside the bus, so that it never takes much more than it uses.
    // Once it is large they end on a huge page.
    constexpr std::uint32_t kHugePage = kHugePageBytes / kChunkBytes;
    const auto step_end =
        static_cast<std::uint32_t>(round_up(needed, have < 8 * kHugePage ? 4 : kHugePage));
    const std::uint32_t roomy = std::min(step_end, segment_.chunk_limit());
    error = grow_to(roomy);
    if (error != 0 && roomy > needed) error = grow_to(needed);
    if (error == 0) return true;
  }
  segment_.header().growth_error.store(static_cast<std::uint32_t>(error));
  return false;
}

int Chunks::grow_to(std::uint32_t chunk_count) const noexcept {
  const std::uint32_t have = segment_.chunk_count();
  // Offered first, so that a grower that is stopped hides nothing.
  offer_free(have, chunk_count);
  return segment_.grow(chunk_count);
}

}  // namespace latchbus::detail
