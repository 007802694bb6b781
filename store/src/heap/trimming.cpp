// Giving the memory of free chunks back to the system, and taking it again.
//
//           trim                     the hole is punched                  restore
//   free ---------> trimmed, by P --------------------------> trimmed -------------> free
//
// Nothing is allocated from a chunk until `fallocate` has backed it again, so no write meets a
// hole. But readers take no lock and leave no trace, so one may still look at memory that was freed
// long ago, and only then find that its handle is stale. In a hole that look takes a page from the
// file system, and raises SIGBUS if there is none. So the library trims unasked only when no other
// attachment exists.
#include <array>

#include "heap/chunks.hpp"

namespace latchbus::detail {

int Chunks::trim(std::uint32_t first, std::uint32_t end,
                 const std::function<bool()>& may_trim) const {
  Header& header = segment_.header();
  const HalfWord& preallocated = header.room.preallocated_chunks;
  const std::uint64_t salt = header.salts.fetch_add(1);
  const BlockState punching = BlockState::trimmed(salt, self_);
  // One that is trimmed already may have got a page back from a stale look.
  const auto claim = [&](std::uint32_t chunk) {
    const BlockState state = state_of(chunk);
    return state.role() == Role::free && state.taker() == 0 &&
           run_at(chunk).change(state, punching);
  };
  int error = 0;
  for (first = std::max({first, kFirstChunk, preallocated.load()}); first < end && error == 0;) {
    std::uint32_t stop = first;
    while (stop < end && claim(stop)) ++stop;
    if (stop != first) {
      const bool is_allowed = may_trim();
      if (is_allowed) error = segment_.punch(first, stop);
      for (std::uint32_t chunk = first; chunk < stop; ++chunk) {
        run_at(chunk).set(BlockState::trimmed(salt, 0));
      }
      full_fence();  // [offer] [preallocated] Whoever raised that either saw these, or is seen.
      set_bits(group_offers(first), kOffersTrimmedChunk);
      const bool is_given_back = is_allowed && error == 0;
      static_cast<void>(restore(first, is_given_back ? std::min(stop, preallocated.load()) : stop));
    }
    first = stop + 1;
  }
  return error;
}

int Chunks::restore(std::uint32_t first, std::uint32_t end) const noexcept {
  while (first < end) {
    // Read before they are backed, so that none is taken for backed after a later trimming.
    std::array<std::uint64_t, kChunksPerGroup> states{};
    const std::uint32_t group = first - first % kChunksPerGroup;
    std::uint32_t stop = first;
    for (; stop < std::min(end, group + kChunksPerGroup); ++stop) {
      const BlockState state = state_of(stop);
      if (!state.is_trimmed() || state.taker() != 0) break;
      states[stop - group] = state.bits();
    }
    if (stop == first) {
      ++first;
      continue;
    }
    if (const int error = segment_.back(first, stop)) return error;
    for (; first < stop; ++first) replace_if(segment_.chunk(first).state, states[first - group], 0);
    offer_free(group, stop);
    withdraw_from_group(group, kOffersTrimmedChunk);
  }
  return 0;
}

}  // namespace latchbus::detail
