#include "data/pattern_set.hpp"

#include <algorithm>

#include "data/topic_rules.hpp"

namespace latchbus::detail {

void PatternSet::add(std::string_view pattern, std::size_t rank) {
  std::size_t place = 0;
  for (std::size_t offset = 0; offset <= pattern.size();) {
    const std::string_view text = level_at(pattern, offset);
    offset += text.size() + 1;
    Level& level = levels_[place];
    if (text == "#") {
      level.taking_all = std::min(level.taking_all, rank);
      return;
    }
    std::size_t& next = text == "+"
                            ? level.by_wildcard
                            : level.by_text.try_emplace(std::string(text), kNone).first->second;
    if (next == kNone) next = levels_.size();
    place = next;
    if (place == levels_.size()) levels_.emplace_back();
  }
  levels_[place].ending = std::min(levels_[place].ending, rank);
}

std::size_t PatternSet::search(std::size_t place, std::string_view key,
                               std::size_t offset) const noexcept {
  const Level& level = levels_[place];
  std::size_t first = level.taking_all;
  if (offset > key.size()) return std::min(first, level.ending);
  if (level.by_text.empty() && level.by_wildcard == kNone) return first;
  const std::string_view text = level_at(key, offset);
  const auto found = level.by_text.find(text);
  for (const std::size_t next :
       {found != level.by_text.end() ? found->second : kNone, level.by_wildcard}) {
    if (next != kNone) first = std::min(first, search(next, key, offset + text.size() + 1));
  }
  return first;
}

}  // namespace latchbus::detail
