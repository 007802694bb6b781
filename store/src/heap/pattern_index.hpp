// Finds the patterns that take a key, at a cost that follows the key's depth and its matches. Under
// the set-up lock.
//
//   root --> "arm" --levels--> "+" --levels--> "pose" --patterns--> entry "arm/+/pose"
//                              "#" --patterns--> entry "arm/#", entry "arm/#"
//
// Each level is a `LabelTree`, labelled by the hashes of the texts that patterns have there. An
// entry is a node of its owner's own tree, with a pattern as its text and a label that is unique on
// the bus. Its text has the last word, so two levels with one hash do no harm.
#pragma once

#include <array>
#include <string_view>

#include <latchbus/topic.hpp>

#include "data/topic_rules.hpp"
#include "heap/label_tree.hpp"

namespace latchbus::detail {

class PatternIndex {
 public:
  PatternIndex(const SetupLock& setup, std::atomic<Ref>& root) noexcept
      : setup_(setup), root_(root) {}

  /// A label for an entry. Later ones are higher.
  [[nodiscard]] std::uint64_t new_label() const noexcept {
    return setup_.heap().segment().header().salts.fetch_add(1) + 1;
  }
  /// What adding or removing that pattern spends of a `Slice`.
  static std::size_t steps_for(std::string_view pattern) noexcept;

  /// False if the bus has no room.
  [[nodiscard]] bool add(const TreeNode& entry) const noexcept;
  /// Safe to repeat, and after half an `add`.
  void remove(const TreeNode& entry) const noexcept;

  /// Calls `visit(entry)` on each that has exactly that pattern.
  template <class Visit>
  void for_each_equal(std::string_view pattern, Visit&& visit) const {
    for_each_entry(last_level_of(pattern), [&](TreeNode& entry) {
      if (entry.text() == pattern) visit(entry);
    });
  }

  /// Calls `visit(entry)` on each whose pattern takes the key. It allocates nothing.
  template <class Visit>
  void for_each_match(std::string_view name, Visit&& visit) const {
    if (root_.load() == 0) return;
    const auto visit_if_it_matches = [&](TreeNode& entry) {
      if (matches(entry.text(), name)) visit(entry);
    };
    // Each branch that is taken up leaves at most two, one level deeper.
    std::array<Branch, kMaxLevels + 2> branches;
    std::size_t count = 0;
    for (branches[count++] = {&root_, 0}; count != 0;) {
      const Branch branch = branches[--count];
      const LabelTree choices(setup_, *branch.choices);
      for_each_entry(choices.find(kRestOfLevels), visit_if_it_matches);
      if (branch.offset > name.size()) continue;
      const std::string_view level = level_at(name, branch.offset);
      const std::size_t next = branch.offset + level.size() + 1;
      for (const std::uint64_t label : {hash_of_text(level), kOneLevel}) {
        TreeNode* const node = choices.find(label);
        if (next > name.size()) for_each_entry(node, visit_if_it_matches);
        if (node != nullptr && node->levels.load() != 0) branches[count++] = {&node->levels, next};
      }
    }
  }

 private:
  static constexpr std::uint64_t kOneLevel = 1;
  static constexpr std::uint64_t kRestOfLevels = 2;
  static constexpr std::size_t kMaxLevels = kMaxKeyBytes + 1;

  /// The choices that patterns have for the level that starts at an offset of the key.
  struct Branch {
    std::atomic<Ref>* choices;
    std::size_t offset;
  };

  static std::uint64_t label_of(std::string_view level) noexcept;
  /// Null if no pattern starts so.
  [[nodiscard]] TreeNode* last_level_of(std::string_view pattern) const noexcept;

  template <class Visit>
  void for_each_entry(TreeNode* level, const Visit& visit) const {
    if (level == nullptr) return;
    LabelTree(setup_, level->patterns).for_each([&](const TreeNode& item) {
      TreeNode* const entry =
          LabelTree::node_at(setup_.heap(), static_cast<Ref>(item.value.load()));
      if (entry != nullptr && entry->label.load() == item.label.load()) visit(*entry);
    });
  }

  const SetupLock& setup_;
  std::atomic<Ref>& root_;
};

}  // namespace latchbus::detail
