// Runs of whole chunks, taken and given back without a lock.
//
// A run is gathered head first and given back head last, and each follower names its head. So at
// any instruction the chunks that a participant has are exactly a head that names it, and the
// followers right after that.
//
// Offers are bits, on each chunk and each group of 64, that let searches skip what is of no use to
// them. Whoever makes something available sets the bit afterwards, and whoever clears one looks
// again afterwards. A kill can still lose one, so the sweep after a death sets them afresh.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "heap/block.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

/// The bits below these say that a slab of that size class has room.
inline constexpr std::uint64_t kOffersFreeChunk = bit(63);
inline constexpr std::uint64_t kOffersUntidiness = bit(62);  // A retired block, or an empty slab.
inline constexpr std::uint64_t kOffersFreeCell = bit(61);
inline constexpr std::uint64_t kOffersExpiry =
    bit(60);  // A key with a time to live. Never withdrawn.

inline constexpr std::uint64_t kOffersPinned = bit(59);  // A retired block that was still in use.
// These let a few kinds of block be found with no list of them. They stay until the chunk is freed.
inline constexpr std::uint64_t kListsChannels = bit(58);
inline constexpr std::uint64_t kListsClaims = bit(57);
inline constexpr std::uint64_t kOffersTrimmedChunk = bit(55);

class Chunks {
 public:
  Chunks(const Segment& segment, ParticipantId self) noexcept : segment_(segment), self_(self) {}

  [[nodiscard]] BlockState state_of(std::uint32_t chunk) const noexcept {
    return BlockState::from_bits(segment_.chunk(chunk).state.load());
  }
  /// The run that starts at a chunk.
  [[nodiscard]] Block run_at(std::uint32_t chunk) const noexcept {
    ChunkEntry& entry = segment_.chunk(chunk);
    return {static_cast<Ref>(chunk * (kChunkBytes / kRefBytes)),
            std::max(entry.length.load(kRelaxed), 1U) * kChunkBytes, entry.state, 0};
  }

  /// The lowest run of that length that is free, now `assembling`. It lies between those chunks.
  [[nodiscard]] Block take(std::uint32_t length, std::uint32_t from = 0,
                           std::uint32_t below = ~std::uint32_t{0}) const noexcept;
  /// Takes that very run, if it is all free.
  [[nodiscard]] bool gather(std::uint32_t head, std::uint32_t length) const noexcept;
  /// Frees a run that this participant has.
  void give_back(std::uint32_t head) const noexcept;
  /// Gets memory for a run of that length: where some was trimmed, or else at the end of the bus.
  /// False if it cannot.
  [[nodiscard]] bool grow_for(std::uint32_t length) const noexcept;
  /// Backs all the chunks before that one, for good. Returns 0 or an `errno`.
  [[nodiscard]] int preallocate(std::uint32_t chunk_count) const noexcept;

  /// Gives back the memory of the free chunks between these two, which are in one group. It does so
  /// only if `may_trim` agrees once nobody can take them. Returns 0 or an `errno`.
  int trim(std::uint32_t first, std::uint32_t end, const std::function<bool()>& may_trim) const;

  void offer(std::uint32_t chunk, std::uint64_t what) const noexcept {
    set_bits(segment_.chunk(chunk).offers, what);
    set_bits(group_offers(chunk), what);
  }

  /// Calls `use` on chunks that offer `what` until it returns true. Offers that it finds nothing
  /// behind are withdrawn.
  template <class Use>
  bool search(std::uint64_t what, Use&& use) const {
    const auto try_under = [what](Word& offers, const auto& attempt) {
      if ((offers.load() & what) == 0) return false;
      if (attempt()) return true;
      offers.fetch_and(~what);
      if (!attempt()) return false;
      offers.fetch_or(what);
      return true;
    };
    for (std::uint32_t first = 0; first < segment_.chunk_count(); first += kChunksPerGroup) {
      const auto in_group = [&] {
        for (std::uint32_t chunk = first; chunk < group_end(first); ++chunk) {
          if (try_under(segment_.chunk(chunk).offers, [&] { return use(chunk); })) return true;
        }
        return false;
      };
      if (try_under(group_offers(first), in_group)) return true;
    }
    return false;
  }

  /// Calls `visit` on each chunk that offers `what`.
  template <class Visit>
  void for_each_offering(std::uint64_t what, Visit&& visit) const {
    for (std::uint32_t first = 0; first < segment_.chunk_count(); first += kChunksPerGroup) {
      if ((group_offers(first).load() & what) == 0) continue;
      for (std::uint32_t chunk = first; chunk < group_end(first); ++chunk) {
        if ((segment_.chunk(chunk).offers.load() & what) != 0) visit(chunk);
      }
    }
  }

  /// Withdraws a chunk's offer, after which the caller looks at the chunk.
  void withdraw(std::uint32_t chunk, std::uint64_t what) const noexcept {
    segment_.chunk(chunk).offers.fetch_and(~what);
  }
  /// Withdraws it from each group in which no chunk has it any more.
  void withdraw_from_groups(std::uint64_t what) const noexcept;

 private:
  [[nodiscard]] Word& group_offers(std::uint32_t chunk) const noexcept {
    return segment_.header().group_offers[chunk / kChunksPerGroup];
  }
  [[nodiscard]] std::uint32_t group_end(std::uint32_t first) const noexcept {
    return std::min(first + kChunksPerGroup, segment_.chunk_count());
  }
  [[nodiscard]] bool is_free(std::uint32_t chunk) const noexcept {
    return chunk >= kFirstChunk && state_of(chunk) == Role::free;
  }
  /// Free, or free once it is backed again.
  [[nodiscard]] bool is_unused(std::uint32_t chunk) const noexcept {
    const BlockState state = state_of(chunk);
    return chunk >= kFirstChunk && state.role() == Role::free && state.taker() == 0;
  }
  /// Where the lowest stretch of that many unused chunks starts. It may run past the bus's end.
  [[nodiscard]] std::uint32_t find_unused(std::uint32_t length) const noexcept;
  // These give memory to the unused chunks that lack it. They return 0 or an `errno`.
  [[nodiscard]] int back(std::uint32_t first, std::uint32_t end) const noexcept;
  [[nodiscard]] int restore(std::uint32_t first, std::uint32_t end) const noexcept;
  void withdraw_from_group(std::uint32_t first, std::uint64_t what) const noexcept;
  void offer_free(std::uint32_t first, std::uint32_t end) const noexcept;

  const Segment& segment_;
  ParticipantId self_;
};

}  // namespace latchbus::detail
