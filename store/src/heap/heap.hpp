// Blocks of any size, 64-byte aligned. No call takes a lock, so a stopped process keeps only the
// blocks that it has in hand. Small blocks come from slabs and large ones are runs of chunks; an
// empty slab becomes a free chunk again, so that freed memory serves any size.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/block.hpp"
#include "heap/chunks.hpp"
#include "heap/hazard_pointers.hpp"
#include "heap/slab.hpp"
#include "segment/participants.hpp"

namespace latchbus::detail {

/// How the heap asks the layer above whether a retired block is still in some queue.
class QueueLookup {
 public:
  // Both must cope with a block that is no value.
  [[nodiscard]] virtual bool is_queued(Ref block) const noexcept = 0;
  /// For whoever has taken the block: from now on no subscriber starts to read it.
  virtual void disown(Ref block) const noexcept = 0;

 protected:
  ~QueueLookup() = default;
};

class Heap {
 public:
  Heap(const Segment& segment, const Participants& participants, const HazardPointers& hazards,
       const QueueLookup& queues) noexcept
      : segment_(segment),
        participants_(participants),
        hazards_(hazards),
        queues_(queues),
        chunks_(segment, participants.self()),
        mine_(Role::taken, participants.self()) {}

  [[nodiscard]] const Segment& segment() const noexcept { return segment_; }
  [[nodiscard]] const Chunks& chunks() const noexcept { return chunks_; }

  /// What `allocate` would really give for a size.
  static constexpr std::size_t capacity_for(std::size_t size) noexcept {
    if (size > kMaxSlabBlockBytes) return round_up(size, kChunkBytes);
    return kSizeClasses[kClassByLines[(size + 63) / 64]].block_bytes;
  }

  /// A block that is now `taken` by this participant, or none if the bus is full.
  [[nodiscard]] Block allocate(std::size_t size, Filler filler = kAnyFiller) const noexcept;
  /// For moving a block: the lowest of that capacity that is free between those chunks, if any.
  [[nodiscard]] Block allocate_between(std::size_t capacity, std::uint32_t from,
                                       std::uint32_t below) const noexcept;
  /// For a filler whose run was freed: the same run again, which needs no clearing, or a new one if
  /// another filler has taken it. Otherwise none.
  [[nodiscard]] Block allocate_again(const Block& run, Filler filler) const noexcept;
  /// Whether the block's last named filler was not this one. Only a hint, as the block may be
  /// stale.
  [[nodiscard]] bool has_other_filler(const Block& block, Filler filler) const noexcept {
    if (filler == kAnyFiller) return false;
    const Filler last = segment_.at<Word>(block.ref())->load(kRelaxed);
    return last != filler && last != kAnyFiller;
  }
  /// For a block that has been taken without passing through `allocate`.
  void pass_to(const Block& block, Filler filler) const noexcept {
    if (segment_.at<Word>(block.ref())->load(kRelaxed) != filler) [[unlikely]]
      clear_for(block, filler);
  }
  /// Frees a block that this participant owns and nobody else can be reading.
  void free(const Block& block) const noexcept;
  /// Gives up a block that this participant has unlinked, as `retired` or `idle`.
  void retire(const Block& block, Role role = Role::retired) const noexcept {
    block.set(role);
    full_fence();  // [offer] Pairs with the read-modify-write that withdraws one.
    offer_retired(block);
  }
  /// The last step of that, for a caller that has a fence of its own to put before it.
  void offer_retired(const Block& block) const noexcept {
    chunks_.offer(block.chunk(), kOffersUntidiness);
  }
  /// Takes an unlinked block, if nobody holds it or has it queued.
  [[nodiscard]] bool reclaim(const Block& block) const noexcept;

  /// Whether anyone holds it or has it queued.
  [[nodiscard]] bool is_in_use(Ref block) const noexcept;

  /// Like `reclaim` for one that is `idle`, if it is still the size that it was.
  [[nodiscard]] bool take_idle(const Block& block) const noexcept {
    return block.change(Role::idle, mine_) && keep_if_unchanged(block);
  }
  /// For a block just taken through an old handle. Another run may have come and gone at the same
  /// place; if so this frees it.
  [[nodiscard]] bool keep_if_unchanged(const Block& block) const noexcept {
    if (!block.is_run()) return true;
    const Block run = chunks_.run_at(block.chunk());
    if (run.capacity() != block.capacity()) free(run);
    return run.capacity() == block.capacity();
  }

  /// The block that starts there, if any does.
  [[nodiscard]] Block locate(Ref ref) const noexcept {
    const std::uint32_t chunk = ref / (kChunkBytes / kRefBytes);
    const BlockState state = chunks_.state_of(chunk);
    if (state.role() == Role::slab) return Slab(segment_, chunk, state).find(ref);
    const Block run = chunks_.run_at(chunk);
    return run.ref() == ref ? run : Block{};
  }

  /// Frees the unlinked blocks and empty slabs that are on offer. Of the chunks whose blocks were
  /// still in use at the last look it tries only so many, in turn, so that a stalled subscriber's
  /// values cost little however many they are.
  void tidy(std::uint32_t most_pinned = kSomePinned) const noexcept;
  static constexpr std::uint32_t kSomePinned = 32;
  static constexpr std::uint32_t kAllPinned = ~std::uint32_t{0};
  /// The same for one chunk, whatever it offers.
  void tidy_chunk(std::uint32_t chunk) const noexcept;
  /// Gives the memory of all free chunks back to the system. Returns 0 or an `errno`.
  [[nodiscard]] int trim() const;
  /// For an attachment that has no handles left: does so if it is the last, which is always safe.
  void trim_if_alone() const;
  /// Like `tidy`, but trusting no offer; and frees what participants that are gone had taken.
  void sweep() const noexcept;

  /// Calls `visit(block, state)` on every block that is not free.
  template <class Visit>
  void for_each_block(Visit&& visit) const {
    for (std::uint32_t chunk = kFirstChunk; chunk < segment_.chunk_count(); ++chunk) {
      for_each_block_in(chunk, visit);
    }
  }

  /// Gives a block that this participant has taken its state, and lets `for_each_listed` find it.
  void list(const Block& block, std::uint64_t list, BlockState state) const noexcept {
    chunks_.offer(block.chunk(), list);
    block.set(state);
  }
  /// Like `for_each_block`, but it may leave out any that is not in that list.
  template <class Visit>
  void for_each_listed(std::uint64_t list, Visit&& visit) const {
    chunks_.for_each_offering(list, [&](std::uint32_t chunk) { for_each_block_in(chunk, visit); });
  }

  /// Retires each block that names `parent` but that `is_wanted` disowns. The caller has the lock
  /// that guards the parent. This is how a change that a death cut short is finished or undone.
  template <class Predicate>
  void retire_orphans(BlockState parent, Predicate&& is_wanted) const {
    for_each_block([&](const Block& block, BlockState state) {
      if (state == parent && !is_wanted(block.ref()) && block.change(parent, mine_)) retire(block);
    });
  }

  /// Like `for_each_block`, for one chunk.
  template <class Visit>
  void for_each_block_in(std::uint32_t chunk, Visit&& visit) const {
    const BlockState whole = chunks_.state_of(chunk);
    if (whole.role() == Role::slab) {
      const Slab slab(segment_, chunk, whole);
      for (std::uint32_t index = 0; index < slab.size(); ++index) {
        const BlockState state = slab[index].state();
        if (state == Role::free) continue;
        if (chunks_.state_of(chunk) != whole) return;  // Dissolved, so that word was garbage.
        visit(slab[index], state);
      }
    } else if (whole.role() != Role::free && whole.role() != Role::follower) {
      visit(chunks_.run_at(chunk), whole);
    }
  }

 private:
  [[nodiscard]] Block find_room(std::size_t size) const noexcept;
  void clear_for(const Block& block, Filler filler) const noexcept;
  [[nodiscard]] Block allocate_from_free(std::size_t size) const noexcept;
  [[nodiscard]] Block take_from_slab(std::uint32_t chunk, std::uint32_t size_class) const noexcept;
  [[nodiscard]] Block take_from_new_slab(const Block& run, std::uint32_t size_class) const noexcept;
  /// Whether a small block's slab is still the one that it was found in.
  [[nodiscard]] bool is_current(const Block& block) const noexcept;
  void dissolve_if_empty(std::uint32_t chunk) const noexcept;

  const Segment& segment_;
  const Participants& participants_;
  const HazardPointers& hazards_;
  const QueueLookup& queues_;
  Chunks chunks_;
  BlockState mine_;
};

}  // namespace latchbus::detail
