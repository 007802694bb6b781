#include "keys/name_index.hpp"

#include <algorithm>

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kEmpty = 0;
constexpr std::uint64_t kErased = 1;  // No key has this number.
constexpr std::size_t kLeastEntries = 1000;
/// Both tables are gone through in order, so this many are about a slice's work.
constexpr std::size_t kEntriesAStretch = 16 * Slice::kSteps;
/// A key that is made meanwhile copies far fewer. Or a run of them would leave the set-up lock free
/// too seldom for a waiter to find.
constexpr std::size_t kEntriesAKey = 512;

constexpr std::uint64_t entry_for(NameTag tag, KeyNumber number) {
  return std::uint64_t{tag} << 32 | number;
}

}  // namespace

// A table's block starts with its number of entries.
NameIndex::Table NameIndex::table() const noexcept {
  const Header& header = segment_.header();
  for (;;) {
    Table found{{}, header.structure_version.load()};
    const Ref ref = header.name_index.load();
    if (ref == 0) return found;
    Word* const words = segment_.at<Word>(ref);
    const std::size_t size = words->load(kRelaxed);
    if (!is_unchanged(found)) continue;
    found.entries = {words + 1, size};
    return found;
  }
}

bool NameIndex::is_unchanged(const Table& table) const noexcept {
  // [structure] Pairs with the increment in `SetupLock::replace`, which comes before any reuse.
  std::atomic_thread_fence(kAcquire);
  return segment_.header().structure_version.load() == table.version;
}

[[gnu::flatten]] Key NameIndex::find(std::string_view name, NameTag tag) const noexcept {
  for (;;) {
    const Table seen = table();
    std::size_t index = seen.home(tag);
    // Bounded, since a table that has been freed may have no empty entry.
    for (std::size_t left = seen.entries.size(); left != 0; --left, index = seen.after(index)) {
      const std::uint64_t entry = seen.entries[index].load();  // [indexed]
      if (entry == kEmpty) break;
      if (entry >> 32 != tag) continue;
      Key::prefetch(segment_, static_cast<KeyNumber>(entry));
      const Key key = Key::at(segment_, static_cast<KeyNumber>(entry));
      if (key && key.is_named(name)) return key;
    }
    if (is_unchanged(seen)) return {};
  }
}

[[gnu::flatten]] void NameIndex::prefetch(NameTag far_ahead, NameTag ahead) const noexcept {
  const Table seen = table();
  if (seen.entries.empty()) return;
  prefetch_for_reading(&seen.entries[seen.home(far_ahead)]);
  std::size_t index = seen.home(ahead);
  for (int probes = 0; probes < 16; ++probes, index = seen.after(index)) {
    const std::uint64_t entry = seen.entries[index].load(kRelaxed);
    if (entry >> 32 == ahead) return Key::prefetch(segment_, static_cast<KeyNumber>(entry));
    if (entry == kEmpty) return;
  }
}

void NameIndex::Table::add(std::uint64_t entry, Word& filled) const noexcept {
  Word* place = nullptr;
  std::size_t index = home(static_cast<NameTag>(entry >> 32));
  for (std::uint64_t found = 0; (found = entries[index].load(kRelaxed)) != kEmpty;
       index = after(index)) {
    if (found == entry) return;
    if (found == kErased && place == nullptr) place = &entries[index];
  }
  if (place == nullptr) {
    filled.store(filled.load(kRelaxed) + 1, kRelaxed);
    place = &entries[index];
  }
  // [indexed] Pairs with the load in `find`: whoever finds the key sees its cell.
  place->store(entry, kRelease);
}

Word* NameIndex::Table::replace(std::uint64_t entry, std::uint64_t by) const noexcept {
  if (entries.empty()) return nullptr;
  for (std::size_t index = home(static_cast<NameTag>(entry >> 32));
       entries[index].load(kRelaxed) != kEmpty; index = after(index)) {
    if (replace_if(entries[index], entry, by)) return &entries[index];
  }
  return nullptr;
}

NameIndex::Table NameIndex::next_table() const noexcept {
  if (!is_resizing()) return {};
  Word* const words = segment_.at<Word>(state().next_index.load());
  return {{words + 1, words->load(kRelaxed)}};
}

bool NameIndex::reserve(Slice& slice) const noexcept {
  const auto is_filled_to = [this](std::size_t sixteenths) {
    return state().index_filled.load(kRelaxed) >= table().entries.size() / 16 * sixteenths;
  };
  const bool was_resizing = is_resizing();
  if (is_filled_to(12) && !was_resizing && !slice.lacks_block()) start_resizing(slice);
  if (is_resizing()) copy_to_next_table(was_resizing ? kEntriesAKey : kEntriesAStretch);
  // With no room for a larger table, a slower one is better than none.
  return !slice.lacks_block() && !is_filled_to(15);
}

void NameIndex::insert(NameTag tag, KeyNumber number) const noexcept {
  table().add(entry_for(tag, number), state().index_filled);
  if (is_resizing()) next_table().add(entry_for(tag, number), state().next_index_filled);
}

void NameIndex::erase(NameTag tag, KeyNumber number) const noexcept {
  const Table seen = table();
  const Word* const erased = seen.replace(entry_for(tag, number), kErased);
  next_table().replace(entry_for(tag, number), kErased);
  // Resizing is what clears erased entries away, and there has been no room for it.
  if (erased != nullptr && !is_resizing() &&
      state().index_filled.load(kRelaxed) > seen.entries.size() / 16 * 13) {
    close_gap(seen, static_cast<std::size_t>(erased - seen.entries.data()));
  }
}

// Dying part-way can leave an entry twice. The second then leads to no key of that name.
void NameIndex::close_gap(const Table& within, std::size_t gap) const noexcept {
  const std::span<Word> entries = within.entries;
  const auto distance = [&](std::size_t from, std::size_t to) {
    return (to + entries.size() - from) % entries.size();
  };
  for (std::size_t index = within.after(gap); entries[index].load(kRelaxed) != kEmpty;
       index = within.after(index)) {
    const std::uint64_t entry = entries[index].load(kRelaxed);
    const std::size_t home = within.home(static_cast<NameTag>(entry >> 32));
    if (entry == kErased || distance(home, index) < distance(gap, index)) continue;
    entries[gap].store(entry);
    segment_.header().structure_version.fetch_add(1);  // [structure] A search may be between them.
    entries[gap = index].store(kErased);
  }
  entries[gap].store(kEmpty);
  state().index_filled.fetch_sub(1);
}

void NameIndex::replace(NameTag tag, KeyNumber from, KeyNumber to) const noexcept {
  table().replace(entry_for(tag, from), entry_for(tag, to));
  next_table().replace(entry_for(tag, from), entry_for(tag, to));
  // [structure] A search that has read the old entry, and finds that cell empty, starts again.
  segment_.header().structure_version.fetch_add(1);
}

void NameIndex::shrink_to_fit(Slice& slice) const noexcept {
  const std::size_t size = table().entries.size();
  const std::size_t keys = state().key_count.load(kRelaxed);
  const bool is_oversized = keys == 0 || size > std::max(keys * 8, kLeastEntries * 2);
  if (size != 0 && is_oversized && !is_resizing()) start_resizing(slice);
  if (is_resizing()) continue_resizing();
}

void NameIndex::move_down(Slice& slice) const noexcept {
  std::atomic<Ref>& link = segment_.header().name_index;
  if (link.load() == 0 || is_resizing()) return;
  const Block old = setup_.heap().locate(link.load());
  // A new run takes the lowest place, but a new small block might take the same slab.
  if (old.is_run()) return start_resizing(slice);
  if (const Block lower = setup_.heap().allocate_between(old.capacity(), 0, old.chunk())) {
    store_words(segment_.at<Word>(lower.ref()), segment_.at<Word>(old.ref()), old.capacity());
    setup_.replace(link, lower);
  }
}

void NameIndex::start_resizing(Slice& slice) const noexcept {
  // With those that may be made meanwhile.
  const std::size_t keys = state().key_count.load(kRelaxed) + table().entries.size() / kEntriesAKey;
  // In coarse steps, so that under churn each table fits the hole that the one before last left.
  const std::size_t entries = std::max(keys * 2, kLeastEntries);
  const Block block =
      slice.take_zeroed(round_up(entries, std::bit_floor(entries) / 4) * sizeof(Word));
  if (!block) return;
  segment_.at<Word>(block.ref())->store(block.capacity() / sizeof(Word) - 1, kRelaxed);
  state().entries_copied.store(0);
  state().next_index_filled.store(0);
  setup_.replace(state().next_index, block);
}

void NameIndex::continue_resizing() const noexcept { copy_to_next_table(kEntriesAStretch); }

void NameIndex::copy_to_next_table(std::size_t most_entries) const noexcept {
  const std::span<Word> left = table().entries.subspan(state().entries_copied.load());
  const std::span<Word> stretch = left.first(std::min(left.size(), most_entries));
  const Table next = next_table();
  for (const Word& word : stretch) {
    const std::uint64_t entry = word.load(kRelaxed);
    if (entry > kErased) next.add(entry, state().next_index_filled);
  }
  state().entries_copied.fetch_add(stretch.size());
  if (stretch.size() != left.size()) return;
  // Dying between these two loses the next table, and resizing starts again.
  const Block block = setup_.take_from(state().next_index);
  setup_.replace(segment_.header().name_index, block);
  state().index_filled.store(state().next_index_filled.load());
}

}  // namespace latchbus::detail
