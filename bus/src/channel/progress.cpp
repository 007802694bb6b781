#include "channel/progress.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kSmallestLevel = 12;

/// The entry that has the number, or else the free one at which a search for it ends.
Progress& probe(std::span<Progress> entries, KeyNumber number) {
  std::size_t index = std::uint64_t{number * 0x9E3779B1U} * entries.size() >> 32;
  for (std::size_t tried = 1; tried < entries.size(); ++tried) {
    const auto found = static_cast<KeyNumber>(entries[index].key.load(kAcquire));  // [entry]
    if (found == number || found == 0) break;
    if (++index == entries.size()) index = 0;
  }
  return entries[index];
}

}  // namespace

std::uint32_t ProgressTable::level_count() const noexcept {
  std::uint32_t count = 0;
  while (count < kProgressLevels && body_.levels[count].load() != 0) ++count;
  return count;
}

Progress* ProgressTable::find(KeyNumber number) const noexcept {
  // The last level has at least half of the room.
  for (std::uint32_t index = level_count(); index-- > 0;) {
    Progress& progress = probe(level(index), number);
    if (static_cast<KeyNumber>(progress.key.load(kAcquire)) == number) return &progress;  // [entry]
  }
  return nullptr;
}

bool ProgressTable::reserve(std::size_t more) const noexcept {
  const std::uint32_t count = level_count();
  const auto* const last =
      count != 0 ? cache_.segment.at<ProgressLevel>(body_.levels[count - 1].load()) : nullptr;
  if (more == 0 || (last != nullptr && (last->used + more) * 4 <= std::size_t{last->size} * 3)) {
    return true;
  }
  const std::size_t doubled = last != nullptr ? std::size_t{last->size} * 2 : kSmallestLevel;
  const std::size_t size = std::max(doubled, more * 3 / 2);
  if (count == kProgressLevels) return false;
  const Block block = cache_.heap.allocate(ProgressLevel::bytes_for(size));
  if (!block) return false;
  auto& fresh = *cache_.segment.at<ProgressLevel>(block.ref());
  zero_words(&fresh, ProgressLevel::bytes_for(size));
  fresh.size = static_cast<std::uint32_t>(size);
  cache_.setup.replace(body_.levels[count], block);
  return true;
}

Progress& ProgressTable::add(const Key& key, Seq last_seq) const noexcept {
  Progress* progress = find(key.number());
  if (progress != nullptr && progress->key.load(kRelaxed) == key.id()) return *progress;
  if (progress == nullptr) {
    auto& last = *cache_.segment.at<ProgressLevel>(body_.levels[level_count() - 1].load());
    ++last.used;
    progress = &probe(last.entries(), key.number());
  }
  // A key counts on from above every dropped one, so the last key's stale frames stay stale.
  progress->last_seq.store(last_seq, kRelaxed);
  progress->verdicts.store({}, kRelaxed);
  progress->unreported = 0;
  progress->withheld_seen = 0;
  progress->is_known = false;
  progress->is_in_snapshot = false;
  progress->key.store(key.id(), kRelease);  // [entry] Whoever finds the key finds all the rest.
  return *progress;
}

}  // namespace latchbus::detail
