// A map from 64-bit labels to small blocks, under the set-up lock: a digital search tree.
//
// Each node has one label, and its branches are chosen by the next three bits of a label's hash. So
// the tree is never rebalanced or rehashed, and each change is one link, which is whole at any
// instruction. A node that is no longer wanted stays, vacant, until nothing hangs from it.
//
// A link counts only if its block names it back. So damage can lead neither out of the bus nor
// round in a circle.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "heap/setup_lock.hpp"

namespace latchbus::detail {

/// Its text follows.
struct TreeNode {
  [[nodiscard]] std::string_view text() const noexcept {
    return {reinterpret_cast<const char*>(this + 1), text_bytes.load(kRelaxed)};
  }
  [[nodiscard]] bool is_vacant() const noexcept {
    return value.load() == 0 && levels.load() == 0 && patterns.load() == 0;
  }

  Word label;
  Word value;
  // The roots of two more trees; see pattern_index.hpp.
  std::atomic<Ref> levels;
  std::atomic<Ref> patterns;
  std::array<std::atomic<Ref>, 8> branches;
  HalfWord text_bytes;
};
LATCHBUS_PIN_LAYOUT(TreeNode, 64);

class LabelTree {
 public:
  /// A large tree can be gone through in this many holds of the lock, since no node ever moves.
  static constexpr std::uint32_t kParts = 64;

  LabelTree(const SetupLock& setup, std::atomic<Ref>& root) noexcept : setup_(setup), root_(root) {}

  /// The node that starts there, if any does.
  static TreeNode* node_at(const Heap& heap, Ref ref) noexcept;
  /// The offset of the outermost link that a structure's block hangs from, through any trees.
  static std::size_t outermost_link(const Heap& heap, BlockState state) noexcept;

  /// Null if there is none. It may be vacant.
  [[nodiscard]] TreeNode* find(std::uint64_t label) const noexcept;
  /// The same, made vacant with that text if need be. Null if the bus has no room.
  [[nodiscard]] TreeNode* find_or_make(std::uint64_t label,
                                       std::string_view text = {}) const noexcept;
  /// Frees the vacant nodes at the end of that label's path. It is safe to repeat.
  void prune(std::uint64_t label) const noexcept;
  /// A node with no branches. Null if the tree is empty.
  [[nodiscard]] TreeNode* any_leaf() const noexcept;

  /// Calls `visit(node)` on each node that has a value.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for_each_under(follow(root_), visit);
  }
  /// The same for one of `kParts`.
  template <class Visit>
  void for_each_in(std::uint32_t part, Visit&& visit) const {
    const auto is_in_part = [part](std::uint64_t label) {
      return branch_of(label, 0) == part / 8 && branch_of(label, 1) == part % 8;
    };
    TreeNode* node = follow(root_);
    for (const std::uint32_t branch : {part / 8, part % 8}) {
      if (node == nullptr) return;
      if (node->value.load() != 0 && is_in_part(node->label.load())) visit(*node);
      node = follow(node->branches[branch]);
    }
    for_each_under(node, visit);
  }

 private:
  static std::uint32_t branch_of(std::uint64_t label, int depth) noexcept {
    return static_cast<std::uint32_t>(std::rotl(scramble(label), 3 * depth) >> 61);
  }

  [[nodiscard]] TreeNode* follow(const std::atomic<Ref>& link) const noexcept;
  /// The link that leads to the label's node, or else the empty one where its path ends.
  [[nodiscard]] std::atomic<Ref>& link_to(std::uint64_t label) const noexcept;

  template <class Visit>
  void for_each_under(TreeNode* node, Visit& visit) const {
    if (node == nullptr) return;
    if (node->value.load() != 0) visit(*node);
    for (const std::atomic<Ref>& link : node->branches) {
      if (link.load() != 0) for_each_under(follow(link), visit);
    }
  }

  const SetupLock& setup_;
  std::atomic<Ref>& root_;
};

/// A copy of a node, for use without the lock.
struct TreeEntry {
  explicit TreeEntry(const TreeNode& node)
      : label(node.label.load()), value(node.value.load()), text(node.text()) {}

  std::uint64_t label;
  std::uint64_t value;
  std::string text;
};

}  // namespace latchbus::detail
