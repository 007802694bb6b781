#include "heap/heap.hpp"

#include "base/pace.hpp"
#include "segment/growth.hpp"

namespace latchbus::detail {
namespace {

std::uint32_t chunks_for(std::size_t size) {
  return static_cast<std::uint32_t>(round_up(std::max<std::size_t>(size, 1), kChunkBytes) /
                                    kChunkBytes);
}

}  // namespace

Block Heap::allocate(std::size_t size, Filler filler) const noexcept {
  const Block block = find_room(size);
  if (block) clear_for(block, filler);
  return block;
}

Block Heap::allocate_again(const Block& run, Filler filler) const noexcept {
  if (!run.is_run()) return {};
  Block block = run;
  if (!chunks_.gather(run.chunk(), chunks_for(run.capacity()))) {
    const Filler rival = segment_.chunk(run.chunk()).filled_by.load(kRelaxed);
    if (rival == filler || rival == kAnyFiller) return {};
    // Were it to take the rival's spare block in turn, the two would clear each other's for ever.
    block = chunks_.take(chunks_for(run.capacity()));
    if (!block && chunks_.grow_for(chunks_for(run.capacity()))) {
      block = chunks_.take(chunks_for(run.capacity()));
    }
    if (!block) return {};
  }
  block.set(mine_);
  clear_for(block, filler);
  return block;
}

// A chunk remembers its filler even while it is free, so large loans are seldom cleared. Each is
// cleared before it names the filler, so dying part-way leaves no chunk with a false name.
void Heap::clear_for(const Block& block, Filler filler) const noexcept {
  // [overwrite] Pairs with the fence in `Key::is_current`: a reader still copying the block's last
  // value that sees any of these bytes also sees that it is no longer current.
  std::atomic_thread_fence(kRelease);
  auto* const start = segment_.at<std::byte>(block.ref());
  const bool clears = filler != kAnyFiller;
  if (clears && !block.is_run()) std::memset(start, 0, block.capacity());
  for (std::size_t index = 0; index < block.capacity() / kChunkBytes; ++index) {
    Word& filled_by = segment_.chunk(block.chunk() + index).filled_by;
    const Filler last = filled_by.load(kRelaxed);
    // Even the filler's own chunk may start with the header of an earlier block.
    const std::size_t stale = last == filler ? kBlockHeaderBytes : kChunkBytes;
    if (clears && last != 0) std::memset(start + index * kChunkBytes, 0, stale);
    filled_by.store(filler, kRelease);
  }
  segment_.at<Word>(block.ref())->store(filler, kRelease);
}

Block Heap::find_room(std::size_t size) const noexcept {
  if (size > segment_.capacity()) return {};
  if (const Block block = allocate_from_free(size)) return block;
  tidy();
  // Each further turn means that another process took the room first.
  do {
    if (const Block block = allocate_from_free(size)) return block;
  } while (chunks_.grow_for(chunks_for(size)));
  // Only a stopped process can have hidden an offer, so a sweep is seldom worth its time.
  RoomState& room = segment_.header().room;
  if (const Pace pace(room.next_sweep_ns); pace.is_due()) {
    sweep();
    pace.rest();
  } else {
    tidy(kAllPinned);
  }
  const Block block = allocate_from_free(size);
  if (!block) set_bits(room.was_refused, 1);
  return block;
}

Block Heap::allocate_between(std::size_t capacity, std::uint32_t from,
                             std::uint32_t below) const noexcept {
  Block block;
  if (capacity > kMaxSlabBlockBytes) {
    block = chunks_.take(chunks_for(capacity), from, below);
    if (block) block.set(mine_);
  } else {
    const std::uint32_t size_class = kClassByLines[capacity / 64];
    chunks_.search(bit(size_class), [&](std::uint32_t chunk) {
      if (chunk < below) block = take_from_slab(chunk, size_class);
      return block || chunk >= below;
    });
    if (!block) block = take_from_new_slab(chunks_.take(1, 0, below), size_class);
  }
  if (block) clear_for(block, kAnyFiller);
  return block;
}

Block Heap::allocate_from_free(std::size_t size) const noexcept {
  if (size > kMaxSlabBlockBytes) {
    const Block run = chunks_.take(chunks_for(size));
    if (run) run.set(mine_);
    return run;
  }
  const std::uint32_t size_class = kClassByLines[(size + 63) / 64];
  Block block;
  const bool found = chunks_.search(bit(size_class), [&](std::uint32_t chunk) {
    block = take_from_slab(chunk, size_class);
    return static_cast<bool>(block);
  });
  return found ? block : take_from_new_slab(chunks_.take(1), size_class);
}

Block Heap::take_from_slab(std::uint32_t chunk, std::uint32_t size_class) const noexcept {
  const BlockState state = chunks_.state_of(chunk);
  if (state.role() != Role::slab || Slab::class_in(state) != size_class) return {};
  const Slab slab(segment_, chunk, state);
  HalfWord& cursor = segment_.chunk(chunk).cursor;
  const std::uint32_t taker = participants_.self() << 16;
  std::uint32_t index = cursor.load(kRelaxed) ^ taker;
  // A publisher changes its blocks' states at each publish, so another's start on a new cache line.
  if (index >> 16 != 0) index = round_up(index & 0xFFFF, 64 / sizeof(Word));
  for (std::uint32_t tried = 0; tried < slab.size(); ++tried, ++index) {
    if (index >= slab.size()) index = 0;
    if (!slab[index].change(Role::free, mine_)) continue;
    cursor.store(taker | (index + 1), kRelaxed);
    return slab[index];
  }
  return {};
}

Block Heap::take_from_new_slab(const Block& run, std::uint32_t size_class) const noexcept {
  if (!run) return {};
  segment_.chunk(run.chunk()).filled_by.store(kAnyFiller, kRelaxed);
  Header& header = segment_.header();
  const BlockState state =
      Slab::state_for(size_class, scramble(header.identity.random + header.salts.fetch_add(1)));
  const Slab slab(segment_, run.chunk(), state);
  for (std::uint32_t index = 0; index < slab.size(); ++index) {
    slab[index].set(index == 0 ? mine_ : Role::free);
  }
  segment_.chunk(run.chunk()).cursor.store(participants_.self() << 16 | 1, kRelaxed);
  run.set(state);  // Dying before this line leaves a run that is still being assembled.
  full_fence();    // [offer] Pairs with the read-modify-write that withdraws one.
  chunks_.offer(run.chunk(), bit(size_class));
  return slab[0];
}

void Heap::free(const Block& block) const noexcept {
  if (block.is_run()) return chunks_.give_back(block.chunk());
  block.set(Role::free);
  full_fence();  // [offer] Pairs with the read-modify-write that withdraws one.
  chunks_.offer(block.chunk(), bit(kClassByLines[block.capacity() / 64]) | kOffersUntidiness);
}

bool Heap::is_in_use(Ref block) const noexcept {
  // Queues first: a subscriber takes its hold before it lets go of the queue's entry.
  return queues_.is_queued(block) || hazards_.anyone_holds(block);
}

bool Heap::reclaim(const Block& block) const noexcept {
  if (block.change(Role::idle, mine_)) return true;
  // Taken before it is checked, so that it cannot be reused and retired again in between. [hazard]
  if (!block.change(Role::retired, mine_)) return false;
  if (!queues_.is_queued(block.ref())) {
    queues_.disown(block.ref());
    if (!hazards_.anyone_holds(block.ref())) return true;
  }
  retire(block);
  return false;
}

void Heap::tidy_chunk(std::uint32_t chunk) const noexcept {
  chunks_.withdraw(chunk, kOffersUntidiness | kOffersPinned);
  std::size_t freed_bytes = 0;
  for_each_block_in(chunk, [&](const Block& block, BlockState state) {
    // A first look that writes nothing, since blocks may stay queued through many maintenance
    // passes.
    if (state == Role::retired && is_in_use(block.ref())) {
      chunks_.offer(chunk, kOffersPinned);
    } else if ((state == Role::retired || state == Role::idle) && reclaim(block)) {
      free(block);
      freed_bytes += block.capacity();
    }
  });
  if (freed_bytes != 0) segment_.header().room.freed_bytes.fetch_add(freed_bytes, kRelaxed);
  dissolve_if_empty(chunk);
}

void Heap::dissolve_if_empty(std::uint32_t chunk) const noexcept {
  const BlockState state = chunks_.state_of(chunk);
  if (state.role() != Role::slab) return;
  const Slab slab(segment_, chunk, state);
  for (std::uint32_t index = 0; index < slab.size(); ++index) {
    if (slab[index].state() != Role::free) return;
  }
  // Whoever has every block has the slab. Dying part-way leaves blocks for the reaper to free.
  std::uint32_t taken = 0;
  while (taken < slab.size() && slab[taken].change(Role::free, mine_)) ++taken;
  if (taken < slab.size()) {
    while (taken > 0) free(slab[--taken]);
    return;
  }
  chunks_.run_at(chunk).set({Role::assembling, participants_.self()});
  slab.wipe();
  chunks_.give_back(chunk);
}

void Heap::tidy(std::uint32_t most_pinned) const noexcept {
  HalfWord& turn = segment_.header().next_pinned_chunk;
  const std::uint32_t start = turn.load(kRelaxed);
  for (const bool is_from_start : {true, false}) {
    chunks_.for_each_offering(kOffersPinned, [&](std::uint32_t chunk) {
      if (most_pinned == 0 || (chunk >= start) != is_from_start) return;
      if (--most_pinned == 0) turn.store(chunk + 1, kRelaxed);
      tidy_chunk(chunk);
    });
  }
  chunks_.for_each_offering(kOffersUntidiness, [this](std::uint32_t chunk) { tidy_chunk(chunk); });
  chunks_.withdraw_from_groups(kOffersUntidiness);
  if (most_pinned != 0) chunks_.withdraw_from_groups(kOffersPinned);
}

int Heap::trim() const {
  int error = 0;
  const std::uint32_t end = segment_.chunk_count();
  for (std::uint32_t first = 0; first < end && error == 0; first += kChunksPerGroup) {
    error = chunks_.trim(first, std::min(first + kChunksPerGroup, end), [] { return true; });
  }
  return error;
}

// Only whole units, so that a run of short-lived programs does not trim and grow by turns.
void Heap::trim_if_alone() const {
  constexpr std::uint32_t kUnit = kGrowthUnitBytes / kChunkBytes;
  static_assert(kChunksPerGroup % kUnit == 0, "a trim stays within one group");
  // Whoever attaches after this has been asked cannot have had a handle on those chunks.
  const std::function<bool()> is_alone = [this] { return participants_.is_alone(); };
  if (!is_alone()) return;
  for (std::uint32_t first = kUnit; first + kUnit <= segment_.chunk_count(); first += kUnit) {
    std::uint32_t end = first;
    while (end < first + kUnit && chunks_.state_of(end) == Role::free) ++end;
    if (end == first + kUnit && chunks_.trim(first, end, is_alone) != 0) return;
  }
}

bool Heap::is_current(const Block& block) const noexcept { return locate(block.ref()) == block; }

void Heap::sweep() const noexcept {
  for (std::uint32_t chunk = kFirstChunk; chunk < segment_.chunk_count(); ++chunk) {
    bool untidy = false;
    std::uint32_t in_use = 0;
    for_each_block_in(chunk, [&](const Block& block, BlockState state) {
      ++in_use;
      untidy = untidy || state == Role::retired || state == Role::idle;
      const Role role = state.role();
      if (role != Role::taken && role != Role::assembling && role != Role::claim) return;
      if (!participants_.is_gone(state.taker())) return;
      // It may have died dissolving this very slab. If not, its block now keeps the slab whole.
      if (!block.is_run() && !is_current(block)) return;
      if (role != Role::assembling) {
        // Retired, not freed: its taker may have been checking whether it is still held.
        untidy = block.change(state, Role::retired) || untidy;
      } else if (block.change(state, {Role::assembling, participants_.self()})) {
        chunks_.give_back(chunk);
      }
    });
    if (untidy || in_use == 0) tidy_chunk(chunk);

    const BlockState whole = chunks_.state_of(chunk);
    if (whole == Role::free) chunks_.offer(chunk, kOffersFreeChunk);
    if (whole.is_trimmed()) {
      // The dead may have punched the hole or not. Backing it again does no harm either way.
      if (whole.taker() != 0 && participants_.is_gone(whole.taker())) {
        const std::uint64_t salt = segment_.header().salts.fetch_add(1);
        static_cast<void>(chunks_.run_at(chunk).change(whole, BlockState::trimmed(salt, 0)));
      }
      chunks_.offer(chunk, kOffersTrimmedChunk);
    }
    if (whole == Role::key_page) chunks_.offer(chunk, kOffersFreeCell);
    if (whole.role() == Role::slab && in_use < kSizeClasses[Slab::class_in(whole)].blocks) {
      chunks_.offer(chunk, bit(Slab::class_in(whole)));
    }
  }
}

}  // namespace latchbus::detail
