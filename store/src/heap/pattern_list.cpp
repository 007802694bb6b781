#include "heap/pattern_list.hpp"

namespace latchbus::detail {

std::vector<TaggedPattern> PatternList::load() const {
  std::vector<TaggedPattern> patterns;
  for_each([&](std::string_view pattern, std::uint64_t tag) {
    patterns.push_back({std::string(pattern), tag});
  });
  return patterns;
}

bool PatternList::store(const std::vector<TaggedPattern>& patterns, const Heap& heap,
                        const SetupLock& setup) const noexcept {
  std::size_t entries = 1;
  for (const TaggedPattern& each : patterns) entries += Entry{each.pattern.size(), 0}.span();
  const Block block = heap.allocate(entries * sizeof(Entry));
  if (!block) return false;

  auto* entry = segment_.at<Entry>(block.ref());
  for (const TaggedPattern& each : patterns) {
    *entry = {each.pattern.size(), each.tag};
    std::memcpy(entry + 1, each.pattern.data(), each.pattern.size());
    entry += entry->span();
  }
  *entry = {};
  setup.replace(link_, block);
  return true;
}

}  // namespace latchbus::detail
