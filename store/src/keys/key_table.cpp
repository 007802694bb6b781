#include "keys/key_table.hpp"

#include <algorithm>

#include "keys/history.hpp"
#include "keys/stamps.hpp"

namespace latchbus::detail {
namespace {

/// Keys made one after another get different lines of stamps, since they may well have
/// different writers.
constexpr std::uint32_t place_in_turn(std::uint32_t turn) {
  constexpr std::uint32_t kLines = kKeysPerPage / 8;
  return turn % kLines * 8 + turn / kLines;
}

/// Generations look random, so that no other data is likely to pass for one, and never repeat
/// within four billion uses.
std::uint32_t generation_for(const Header& header, std::uint64_t count) {
  const auto generation = static_cast<std::uint32_t>(count + header.identity.random) * 0x85EBCA6BU;
  return generation != 0 ? generation : 1;
}

}  // namespace

KeyNumber KeyTable::free_cell_in(std::uint32_t chunk) const noexcept {
  if (!Key::is_page(segment_, chunk)) return 0;
  HalfWord& cursor = segment_.chunk(chunk).cursor;
  for (std::uint32_t tried = 0; tried < kKeysPerPage; ++tried) {
    const std::uint32_t turn = (cursor.load(kRelaxed) + tried) % kKeysPerPage;
    if (Key::page_in(segment_, chunk).cells[place_in_turn(turn)].lock.load() != 0) continue;
    cursor.store(turn, kRelaxed);
    return key_number(chunk, place_in_turn(turn));
  }
  return 0;
}

KeyNumber KeyTable::find_free_cell() const noexcept {
  KeyNumber found = 0;
  const auto look_in = [&](std::uint32_t chunk) { return (found = free_cell_in(chunk)) != 0; };
  if (heap_.chunks().search(kOffersFreeCell, look_in)) return found;
  const Block page = heap_.allocate(kChunkBytes);
  return page ? make_page(page) : 0;
}

KeyNumber KeyTable::make_page(const Block& page) const noexcept {
  KeyPage& fresh = Key::page_in(segment_, page.chunk());
  zero_words(&fresh, sizeof fresh);
  // A scan may not yet have seen the last keys that were in this chunk go.
  for (Word& stamp : fresh.part_stamps)
    stamp.store(segment_.chunk(page.chunk()).stamp.load(), kRelaxed);
  heap_.chunks().offer(page.chunk(), kOffersFreeCell);
  page.set(Role::key_page);
  return key_number(page.chunk(), 0);
}

bool KeyTable::fill_cell(const Key& key, std::string_view name) const noexcept {
  KeyCell& cell = key.cell();
  const Seq floor = segment_.header().setup.seq_floor.load(kRelaxed);
  // [overwrite] Pairs with the fence in `Key::exists`: a reader of the cell's last key that sees
  // any of these words also sees that its key is gone.
  std::atomic_thread_fence(kRelease);
  zero_words(&cell.seq, sizeof cell - sizeof cell.lock);
  key.has_had_several_claims().store(false, kRelaxed);
  key.has_been_in_transaction().store(false, kRelaxed);
  cell.seq.store(floor, kRelaxed);
  cell.origin.store(floor << 16 | name.size(), kRelaxed);

  const bool is_long = name.size() > KeyCell::kShortNameBytes;
  if (!is_long) store_words(cell.name.data(), name.data(), name.size());
  if (!is_long && KeyOrder::height_for(key.generation()) <= KeyCell::kLowLinks) return true;

  const Block block = heap_.allocate(sizeof(KeyExtension) + (is_long ? name.size() : 0));
  if (!block) return false;
  auto& extension = *segment_.at<KeyExtension>(block.ref());
  if (is_long) store_words(extension.name(), name.data(), name.size());
  cell.extension.store(block.ref(), kRelaxed);
  block.set({Role::extension, key.number()});
  return true;
}

Key KeyTable::make(std::string_view name, Slice& slice) const noexcept {
  Header& header = segment_.header();
  const NameTag tag = tag_of_name(name);
  const KeyNumber number = index_.reserve(slice) ? find_free_cell() : 0;
  if (number == 0) return {};
  const Key key(segment_, number, generation_for(header, header.salts.fetch_add(1)));

  // It may never be written, and a purge must still look at its page.
  raise_to(segment_.chunk(chunk_of(number)).stamp, current_epoch(header));
  note(number, Intent::drop);
  bool made = fill_cell(key, name);
  if (made) {
    header.setup.key_count.fetch_add(1);
    key.set_lock(Key::kUnsettled);
    rules_.apply_to(key, name);
    made = companion_.on_make(key, name, slice);
    if (!made) drop(key);
  }
  if (made) {
    KeyOrder(segment_).insert(key, name);
    index_.insert(tag, number);
    announce_birth(tag);
    key.unlock();
  }
  note(0, Intent::none);
  return made ? key : Key{};
}

void KeyTable::announce_birth(NameTag tag) const noexcept {
  Header& header = segment_.header();
  const std::uint64_t birth = header.birth_count.load(kRelaxed);
  header.births[birth % kBirthsKept].store(tag);
  header.birth_count.store(birth + 1);
}

// Every step is safe to repeat, up to the one that empties the cell.
void KeyTable::drop(const Key& key) const noexcept {
  Header& header = segment_.header();
  KeyName name;
  static_cast<void>(key.copy_name(name));
  raise_to(header.setup.seq_floor, key.seq());
  raise_to(header.horizon, key.stamp().load(kRelaxed));  // [horizon]
  index_.erase(tag_of_name(name.view()), key.number());
  KeyOrder(segment_).erase(key, name.view());
  companion_.on_drop(key, name.view());
  HistoryWriter(heap_, key).discard();
  empty_cell(key);
  if (header.setup.key_count.load(kRelaxed) != 0) header.setup.key_count.fetch_sub(1);
  header.room.freed_bytes.fetch_add(sizeof(KeyCell), kRelaxed);
}

void KeyTable::empty_cell(const Key& key) const noexcept {
  key.stamp().store(0);
  heap_.chunks().offer(chunk_of(key.number()), kOffersFreeCell);

  key.cell().lock.store(0);
  if (const Ref extension = key.cell().extension.load()) heap_.retire(heap_.locate(extension));
}

void KeyTable::settle() const noexcept {
  const std::uint64_t noted = segment_.header().setup.noted_key.load();
  if (noted == 0) return;
  const auto number = static_cast<KeyNumber>(noted);
  const auto intent = static_cast<Intent>(noted >> 32);
  const KeyNumber target = segment_.header().setup.noted_target.load();
  if (intent == Intent::move) finish_move(number, target);
  if (intent == Intent::copy) {
    const Key copy = Key::at(segment_, target);
    heap_.retire_orphans({Role::extension, target},
                         [&](Ref block) { return copy && block == copy.cell().extension.load(); });
  }
  if (const Key key = Key::at(segment_, number); key && key.holder() == Key::kUnsettled) {
    if (intent == Intent::drop) {
      drop(key);
    } else {
      key.unlock();
    }
  }
  if (!Key::at(segment_, number)) {
    for (const Role role : {Role::of_key, Role::extension}) {
      heap_.retire_orphans({role, number}, [](Ref) { return false; });
    }
  }
  note(0, Intent::none);
}

void KeyTable::free_page_if_empty(std::uint32_t chunk) const noexcept {
  const auto is_free = [](const KeyCell& cell) { return cell.lock.load() == 0; };
  if (std::ranges::all_of(Key::page_in(segment_, chunk).cells, is_free)) {
    heap_.free(heap_.chunks().run_at(chunk));
  }
}

}  // namespace latchbus::detail
