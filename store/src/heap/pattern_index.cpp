#include "heap/pattern_index.hpp"

#include <algorithm>

namespace latchbus::detail {

std::size_t PatternIndex::steps_for(std::string_view pattern) noexcept {
  return 4 + static_cast<std::size_t>(std::ranges::count(pattern, '/'));
}

std::uint64_t PatternIndex::label_of(std::string_view level) noexcept {
  if (level == "+") return kOneLevel;
  return level == "#" ? kRestOfLevels : hash_of_text(level);
}

TreeNode* PatternIndex::last_level_of(std::string_view pattern) const noexcept {
  TreeNode* node = nullptr;
  for (std::size_t offset = 0; offset <= pattern.size();) {
    const std::string_view level = level_at(pattern, offset);
    node = LabelTree(setup_, offset == 0 ? root_ : node->levels).find(label_of(level));
    if (node == nullptr) break;
    offset += level.size() + 1;
  }
  return node;
}

bool PatternIndex::add(const TreeNode& entry) const noexcept {
  const std::string_view pattern = entry.text();
  TreeNode* node = nullptr;
  for (std::size_t offset = 0; offset <= pattern.size();) {
    const std::string_view level = level_at(pattern, offset);
    node = LabelTree(setup_, offset == 0 ? root_ : node->levels).find_or_make(label_of(level));
    if (node == nullptr) return false;
    offset += level.size() + 1;
  }
  TreeNode* const item = LabelTree(setup_, node->patterns).find_or_make(entry.label.load());
  if (item != nullptr) item->value.store(setup_.heap().segment().ref_of(&entry));
  return item != nullptr;
}

void PatternIndex::remove(const TreeNode& entry) const noexcept {
  struct Step {
    std::atomic<Ref>* tree;
    std::uint64_t label;
  };
  const std::string_view pattern = entry.text().substr(0, kMaxKeyBytes);
  std::array<Step, kMaxLevels + 1> path;
  std::size_t count = 0;
  TreeNode* node = nullptr;
  for (std::size_t offset = 0; offset <= pattern.size() && (offset == 0 || node != nullptr);) {
    const std::string_view level = level_at(pattern, offset);
    path[count] = {offset == 0 ? &root_ : &node->levels, label_of(level)};
    node = LabelTree(setup_, *path[count].tree).find(path[count].label);
    ++count;
    offset += level.size() + 1;
  }
  if (node != nullptr) {
    path[count++] = {&node->patterns, entry.label.load()};
    if (TreeNode* const item = LabelTree(setup_, node->patterns).find(entry.label.load())) {
      item->value.store(0);
    }
  }
  while (count-- > 0) LabelTree(setup_, *path[count].tree).prune(path[count].label);
}

}  // namespace latchbus::detail
