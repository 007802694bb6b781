#include "maintenance/defragmenter.hpp"

#include <algorithm>
#include <utility>

#include "base/pace.hpp"
#include "context/measure.hpp"
#include "context/room.hpp"
#include "keys/history.hpp"

namespace latchbus::detail {
namespace {

/// Each round fills what the one before has freed. By the third, little is left to gain.
constexpr int kMostRounds = 4;
/// Moving a key costs about as much as making this many.
constexpr std::size_t kStepsPerMove = 4;
constexpr std::size_t kVersionsPerStep = 8;

constexpr std::uint32_t kNowhere = ~std::uint32_t{0};

}  // namespace

void Defragmenter::note_move() noexcept {
  // The time starts here, so that passing over what is in place cannot use it all.
  if (deadline_ == Clock::time_point::max()) deadline_ = deadline_after(budget_);
}

bool Defragmenter::has_time() const noexcept {
  return Clock::now() < deadline_ && bus_.usability() == Status::done;
}

bool Defragmenter::run() {
  bool is_moving = true;
  for (int round = 0; round < kMostRounds && is_moving && has_time(); ++round) {
    is_moving = lower_values();
    is_moving = raise_keys() || is_moving;
  }
  if (has_time()) lower_index();
  return has_time() && !is_locked_out_;
}

void Defragmenter::in_slices(const std::function<bool(Slice&)>& step) {
  const Duration timeout = std::min(bus_.lock_timeout(), budget_);
  is_locked_out_ = is_locked_out_ || !try_in_slices(cache_, timeout, step);
}

void Defragmenter::lower_index() {
  bool has_started = false;
  in_slices([&](Slice& slice) {
    if (!has_started) cache_.index.move_down(slice);
    has_started = !slice.lacks_block();
    if (cache_.index.is_resizing()) cache_.index.continue_resizing();
    return has_started && !cache_.index.is_resizing();
  });
}

template <class Step>
void Defragmenter::if_unlocked(const Key& key, const Step& step) const {
  writer_.note(key);
  if (!key.pass_lock(0, bus_.self())) return;
  step();
  key.unlock();
}

Block Defragmenter::allocate_below(const Block& block) {
  std::uint32_t& lowest = lowest_free_[block.capacity()];
  if (lowest >= block.chunk()) return {};
  const Block lower = cache_.heap.allocate_between(block.capacity(), lowest, block.chunk());
  lowest = lower ? lower.chunk() : kNowhere;
  return lower;
}

bool Defragmenter::lower(const Block& block, KeyNumber owner) {
  const Heap& heap = cache_.heap;
  const Key key = Key::at(cache_.segment, owner);
  // An exclusive publisher is promised a key that nobody else locks.
  if (!key || cache_.claims.exclusive_owner(key) != 0 || heap.is_in_use(block.ref())) return false;
  const Block copy = allocate_below(block);
  if (!copy) return false;

  const HistoryWriter history(heap, key);
  ValueHeader& header = *cache_.segment.at<ValueHeader>(block.ref());
  ValueHeader& fresh = *cache_.segment.at<ValueHeader>(copy.ref());
  bool is_moved = false;
  Seq seq = 0;
  if_unlocked(key, [&] {
    if (block.state() != key.as_parent() || heap.locate(block.ref()) != block) return;
    is_moved = key.cell().history.load(kRelaxed) == block.ref();
    if (is_moved) return history.move_ring(block, copy);
    seq = header.seq.load(kRelaxed);
  });
  if (seq != 0) {
    // With no lock. If the key still has that version there afterwards, the bytes were its own.
    load_words(fresh.bytes(), header.bytes(), block.capacity() - sizeof header);
    if_unlocked(key, [&] { is_moved = history.move_value(seq, block, copy); });
  }
  if (!is_moved) heap.free(copy);
  return is_moved;
}

bool Defragmenter::lower_extension(const Block& block, KeyNumber owner) {
  const Block copy = allocate_below(block);
  if (!copy) return false;
  bool is_moved = false;
  in_slices([&](Slice& slice) {
    const Key key = Key::at(cache_.segment, owner);
    const auto may_move = [&] { return is_at_rest(key, slice); };
    is_moved = key && key.cell().extension.load() == block.ref() &&
               cache_.heap.locate(block.ref()) == block && may_move() &&
               cache_.keys.move_extension_if(key, copy, may_move);
    return true;
  });
  if (!is_moved) cache_.heap.free(copy);
  return is_moved;
}

bool Defragmenter::lower_values() {
  bool any_moved = false;
  lowest_free_.clear();
  for (std::uint32_t chunk = cache_.segment.chunk_count(); chunk-- > kFirstChunk && has_time();) {
    bool is_changed = false;
    cache_.heap.for_each_block_in(chunk, [&](const Block& block, BlockState state) {
      const auto owner = static_cast<KeyNumber>(state.detail());
      if (state.role() == Role::of_key) is_changed = lower(block, owner) || is_changed;
      if (state.role() == Role::extension) is_changed = lower_extension(block, owner) || is_changed;
    });
    if (!is_changed) continue;
    cache_.heap.tidy_chunk(chunk);
    note_move();
    any_moved = true;
  }
  return any_moved;
}

// A subscriber's place in the key moves with it, so it must have nothing more to do there.
bool Defragmenter::is_at_rest(const Key& key, Slice& slice) const {
  const SubscriberTable& subscribers = bus_.channels.subscribers;
  KeyName name;
  if (!key.copy_name(name) || !key.presence().load() || cache_.claims.is_claimed(key)) return false;
  const SubscriberSet followers = subscribers.subscribers_to(name.view());
  bool are_done = true;
  std::size_t count = 0;
  followers.for_each([&](std::uint32_t number) {
    ++count;
    are_done = are_done && !behind_.contains(number) && subscribers.is_done_with(number, key);
  });
  // One that is closing has no patterns, but may still be in the fan-out.
  const auto is_attached = [&](const std::atomic<Member>& member) {
    return subscribers.attached(member.load(kRelaxed)) != nullptr;
  };
  slice.spend(1 + count);
  return are_done &&
         std::cmp_equal(std::ranges::count_if(FanOutView(key).members(), is_attached), count);
}

KeyNumber Defragmenter::cell_above(std::uint32_t chunk) {
  for (; top_ > chunk + 1; --top_) {
    if (const KeyNumber number = cache_.keys.free_cell_in(top_ - 1)) return number;
    if (const Block page = cache_.heap.allocate_between(kChunkBytes, top_ - 1, top_)) {
      return cache_.keys.make_page(page);
    }
  }
  return 0;
}

// An old frame that is still to be passed over may name the cell that a key would move to.
void Defragmenter::find_subscribers_behind() {
  behind_.clear();
  for (const auto& [number, unread] : unread_by_subscriber(bus_)) behind_.insert(number);
}

bool Defragmenter::raise_keys() {
  // While these stay the same, no cell has been given up.
  const auto key_counts = [this] {
    return std::pair(bus_.header().birth_count.load(), bus_.header().setup.key_count.load());
  };
  auto counts = key_counts();
  find_subscribers_behind();
  top_ = cache_.segment.chunk_count();
  bool any_moved = false;
  std::uint32_t page = kFirstChunk;
  std::uint32_t place = 0;
  const auto one_slice = [&](Slice& slice) {
    for (; page + 1 < top_ && has_time(); ++page, place = 0) {
      if (!Key::is_page(cache_.segment, page)) continue;
      for (; place < kKeysPerPage; ++place) {
        if (slice.is_spent()) return false;
        const Key key = Key::at(cache_.segment, key_number(page, place));
        if (!key) continue;
        if (!is_at_rest(key, slice)) break;  // The page stays, so the rest would move for nothing.
        const KeyNumber target = cell_above(page);
        if (target == 0) return true;
        slice.spend(kStepsPerMove + key.cell().wanted_history.load(kRelaxed) / kVersionsPerStep);
        const bool has_room = bus_.channels.subscribers.make_room_to_move(key, target, slice);
        if (slice.lacks_block()) return false;
        const auto may_move = [&] { return is_at_rest(key, slice); };
        if (!has_room || !cache_.keys.move_if(key, target, may_move)) {
          cache_.keys.free_page_if_empty(chunk_of(target));
          break;
        }
        note_move();
        any_moved = true;
      }
      slice.spend();
      cache_.keys.free_page_if_empty(page);
    }
    return true;
  };
  in_slices([&](Slice& slice) {
    if (key_counts() != counts) find_subscribers_behind();
    const bool is_done = one_slice(slice);
    counts = key_counts();
    return is_done;
  });
  cache_.heap.tidy();
  return any_moved;
}

void defragment_if_worthwhile(Context& bus, Duration budget) {
  const Segment& segment = bus.cache.segment;
  RoomState& room = bus.header().room;
  const std::size_t heap_bytes = std::size_t{segment.chunk_count()} * kChunkBytes;
  const std::uint64_t freed = room.freed_bytes.load();
  const Pace pace(room.next_defragmentation_ns);
  Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr || (freed < heap_bytes / 32 && !pace.is_due())) return;
  const bool is_worthwhile = occupied_bytes(bus) <= heap_bytes / 8 * 7;
  if (is_worthwhile && !Defragmenter(bus, *writer, budget).run()) return;
  // Only now, so that others who find the bus full meanwhile do not give up.
  room.was_refused.store(0);
  room.freed_bytes.store(0);
  pace.rest();
}

}  // namespace latchbus::detail
