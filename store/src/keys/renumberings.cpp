#include "keys/renumberings.hpp"

#include <algorithm>
#include <span>

#include "keys/key.hpp"

namespace latchbus::detail {
namespace {

struct Renumbering {
  Word key;  // A `Key::id`, or 0 if the entry is free.
  Word from;
  Word to;
};

/// Its entries follow.
struct RenumberingTable {
  /// Calls `visit(entry)` on each that may be that key's, and returns the free one that ends them.
  template <class Visit>
  Renumbering* search(KeyNumber key, const Visit& visit) noexcept {
    const std::span entries(reinterpret_cast<Renumbering*>(this + 1), size);
    for (std::size_t tried = 0; tried < size; ++tried) {
      Renumbering& entry = entries[(scramble(key) / 2 + tried) % size];
      if (entry.key.load(kAcquire) == 0) return &entry;  // [renumbered]
      visit(entry);
    }
    return nullptr;
  }

  std::atomic<Ref> next;
  std::uint32_t size;
};

}  // namespace

bool expect_renumberings(const SetupLock& setup, std::size_t count, Slice& slice) noexcept {
  const Segment& segment = setup.heap().segment();
  const std::size_t size = count + count / 2 + 8;
  const Block block = slice.take_zeroed(sizeof(RenumberingTable) + size * sizeof(Renumbering));
  if (!block) return false;
  segment.at<RenumberingTable>(block.ref())->size = static_cast<std::uint32_t>(size);
  std::atomic<Ref>* link = &segment.header().setup.renumberings;
  while (link->load() != 0) link = &segment.at<RenumberingTable>(link->load())->next;
  setup.replace(*link, block);
  return true;
}

void note_renumbering(const Segment& segment, KeyNumber key, Seq from, Seq to) noexcept {
  RenumberingTable* last = nullptr;
  for (Ref ref = segment.header().setup.renumberings.load(); ref != 0; ref = last->next.load()) {
    last = segment.at<RenumberingTable>(ref);
  }
  if (last == nullptr || to == from + 1) return;
  if (Renumbering* const entry = last->search(key, [](const Renumbering& /*other*/) {})) {
    entry->from.store(from, kRelaxed);
    entry->to.store(to, kRelaxed);
    // [renumbered] Whoever finds the key finds its numbers.
    entry->key.store(Key::at(segment, key).id(), kRelease);
  }
}

std::uint64_t numbers_skipped(const Segment& segment, KeyNumber key, Seq after,
                              Seq before) noexcept {
  std::uint64_t skipped = 0;
  for (Ref ref = segment.header().setup.renumberings.load(); ref != 0;) {
    RenumberingTable& table = *segment.at<RenumberingTable>(ref);
    table.search(key, [&](const Renumbering& entry) {
      const Seq from = std::max(after, entry.from.load(kRelaxed));
      const Seq to = std::min(before, entry.to.load(kRelaxed));
      if (to > from && entry.key.load(kRelaxed) == Key::at(segment, key).id()) {
        skipped += to - from - 1;
      }
    });
    ref = table.next.load();
  }
  return skipped;
}

}  // namespace latchbus::detail
