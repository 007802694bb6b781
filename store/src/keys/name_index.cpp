#include "keys/name_index.hpp"

#include <algorithm>

namespace latchbus::detail {
namespace {

constexpr std::uint64_t kEmpty = 0;
constexpr std::uint64_t kErased = 1;  // No key has this number.
constexpr std::size_t kLeastEntries = 1000;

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
      const std::uint64_t entry = seen.entries[index].load();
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

bool NameIndex::Table::add(std::uint64_t entry) const noexcept {
  std::size_t index = home(static_cast<NameTag>(entry >> 32));
  while (entries[index].load(kRelaxed) > kErased) index = after(index);
  const bool was_empty = entries[index].load(kRelaxed) == kEmpty;
  // [indexed] Pairs with the load in `find`: whoever finds the key sees its cell.
  entries[index].store(entry, kRelease);
  return was_empty;
}

bool NameIndex::reserve() const noexcept {
  const std::size_t filled = segment_.header().setup.index_filled.load(kRelaxed);
  const std::size_t size = table().entries.size();
  // With no room for a larger table, a slower one is better than none.
  return filled < size / 4 * 3 || rebuild() || filled < size / 16 * 15;
}

void NameIndex::insert(NameTag tag, KeyNumber number) const noexcept {
  Word& filled = segment_.header().setup.index_filled;
  filled.fetch_add(1);
  if (!table().add(entry_for(tag, number))) filled.fetch_sub(1);
}

void NameIndex::erase(NameTag tag, KeyNumber number) const noexcept {
  const Table seen = table();
  if (seen.entries.empty()) return;
  for (std::size_t index = seen.home(tag); seen.entries[index].load(kRelaxed) != kEmpty;
       index = seen.after(index)) {
    if (replace_if(seen.entries[index], entry_for(tag, number), kErased)) return;
  }
}

void NameIndex::shrink_to_fit() const noexcept {
  const std::size_t size = table().entries.size();
  const std::size_t keys = segment_.header().setup.key_count.load(kRelaxed);
  if (size != 0 && (keys == 0 || size > std::max(keys * 8, kLeastEntries * 2))) rebuild();
}

bool NameIndex::rebuild() const noexcept {
  SetupState& state = segment_.header().setup;
  const Table old = table();
  const auto is_used = [](const Word& entry) { return entry.load(kRelaxed) > kErased; };
  const auto keys = static_cast<std::size_t>(std::ranges::count_if(old.entries, is_used));
  state.key_count.store(keys);

  // In coarse steps, so that under churn each table fits the hole that the one before last left.
  const std::size_t entries = std::max(keys * 2, kLeastEntries);
  const Block block = heap_.allocate(round_up(entries, std::bit_floor(entries) / 4) * sizeof(Word));
  if (!block) return false;
  Word* const words = segment_.at<Word>(block.ref());
  const Table fresh{{words + 1, block.capacity() / sizeof(Word) - 1}};
  zero_words(words, block.capacity());
  words->store(fresh.entries.size(), kRelaxed);
  for (const Word& entry : old.entries) {
    if (is_used(entry)) fresh.add(entry.load(kRelaxed));
  }
  setup_.replace(segment_.header().name_index, block);
  state.index_filled.store(keys);
  return true;
}

}  // namespace latchbus::detail
