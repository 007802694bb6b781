#include "pattern_list.hpp"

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
  std::size_t records = 1;
  for (const TaggedPattern& each : patterns) records += Record{each.pattern.size(), 0}.span();
  const Block block = heap.allocate(records * sizeof(Record));
  if (!block) return false;

  auto* record = segment_.at<Record>(block.ref());
  for (const TaggedPattern& each : patterns) {
    *record = {each.pattern.size(), each.tag};
    std::memcpy(record + 1, each.pattern.data(), each.pattern.size());
    record += record->span();
  }
  *record = {};
  setup.replace(link_, block);
  return true;
}

}  // namespace latchbus::detail
