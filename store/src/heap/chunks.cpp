#include "heap/chunks.hpp"

#include "base/pages.hpp"
#include "segment/growth.hpp"

namespace latchbus::detail {

Block Chunks::take(std::uint32_t length, std::uint32_t from, std::uint32_t below) const noexcept {
  std::uint32_t streak = 0;
  for (std::uint32_t first = from - from % kChunksPerGroup; first < segment_.chunk_count();
       first += kChunksPerGroup) {
    if ((group_offers(first).load() & kOffersFreeChunk) == 0) {
      streak = 0;
      continue;
    }
    bool any_free = false;
    std::uint32_t chunk = first;
    for (; chunk < group_end(first); ++chunk) {
      if (chunk >= below) return {};
      const bool is_found = is_free(chunk);
      any_free = any_free || is_found;
      streak = is_found && chunk >= from ? streak + 1 : 0;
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
    std::uint64_t offered = segment_.chunk(chunk).offers.load();
    offered &= ~(kOffersFreeChunk | kOffersTrimmedChunk);  // These go by its state.
    if (is_free(chunk)) offered |= kOffersFreeChunk;
    if (state_of(chunk).is_trimmed()) offered |= kOffersTrimmedChunk;
    if ((offered & what) != 0) return set_bits(group_offers(first), what);
  }
}

void Chunks::withdraw_from_groups(std::uint64_t what) const noexcept {
  for (std::uint32_t first = 0; first < segment_.chunk_count(); first += kChunksPerGroup) {
    if ((group_offers(first).load() & what) != 0) withdraw_from_group(first, what);
  }
}

std::uint32_t Chunks::find_unused(std::uint32_t length) const noexcept {
  const std::uint32_t have = segment_.chunk_count();
  std::uint32_t streak = 0;
  for (std::uint32_t first = 0; first < have; first += kChunksPerGroup) {
    if ((group_offers(first).load() & (kOffersFreeChunk | kOffersTrimmedChunk)) == 0) {
      streak = 0;
      continue;
    }
    for (std::uint32_t chunk = first; chunk < group_end(first); ++chunk) {
      streak = is_unused(chunk) ? streak + 1 : 0;
      if (streak == length) return chunk + 1 - length;
    }
  }
  std::uint32_t start = have;
  while (have - start < length && is_unused(start - 1)) --start;
  return start;
}

bool Chunks::grow_for(std::uint32_t length) const noexcept {
  const std::uint32_t first = find_unused(length);
  const std::uint32_t needed = first + length;
  const std::uint32_t have = segment_.chunk_count();
  int error = 0;
  if (needed <= segment_.chunk_limit()) {
    const std::size_t step =
        bus_growth_step(std::min(have, needed) * kChunkBytes, huge_page_bytes());
    const auto step_end = static_cast<std::uint32_t>(round_up(needed, step / kChunkBytes));
    const std::uint32_t roomy = std::min(step_end, needed > have ? segment_.chunk_limit() : have);
    error = back(first, roomy);
    if (error != 0 && roomy > needed) error = back(first, needed);
    if (error == 0) return true;
  }
  segment_.header().growth_error.store(static_cast<std::uint32_t>(error));
  return false;
}

int Chunks::back(std::uint32_t first, std::uint32_t end) const noexcept {
  // Offered first, so that a grower that is stopped hides nothing.
  offer_free(first, end);
  const int error = restore(first, std::min(end, segment_.chunk_count()));
  return error != 0 ? error : segment_.grow(end);
}

int Chunks::preallocate(std::uint32_t chunk_count) const noexcept {
  raise_to(segment_.header().room.preallocated_chunks, chunk_count);  // [preallocated]
  return back(0, chunk_count);
}

}  // namespace latchbus::detail
