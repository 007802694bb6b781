#include "heap/label_tree.hpp"

#include <algorithm>

namespace latchbus::detail {
namespace {

/// No block unless a structure with room for a node and its text starts there.
Block block_of_node(const Heap& heap, Ref ref) {
  const Segment& segment = heap.segment();
  const Block block = segment.contains(ref, sizeof(TreeNode)) ? heap.locate(ref) : Block();
  const bool fits = block && !block.is_run() && block.state().role() == Role::structure &&
                    sizeof(TreeNode) + segment.at<TreeNode>(ref)->text().size() <= block.capacity();
  return fits ? block : Block();
}

}  // namespace

TreeNode* LabelTree::node_at(const Heap& heap, Ref ref) noexcept {
  return block_of_node(heap, ref) ? heap.segment().at<TreeNode>(ref) : nullptr;
}

std::size_t LabelTree::outermost_link(const Heap& heap, BlockState state) noexcept {
  // Bounded, since the caller need not have the lock.
  for (std::size_t hops = 0; hops < 16 * kMaxKeyBytes; ++hops) {
    const std::size_t line = state.detail() / sizeof(TreeNode) * sizeof(TreeNode);
    const Block parent = block_of_node(heap, static_cast<Ref>(line / kRefBytes));
    if (!parent) break;
    state = parent.state();
  }
  return state.detail();
}

TreeNode* LabelTree::follow(const std::atomic<Ref>& link) const noexcept {
  const Ref ref = link.load();
  const Block block = ref != 0 ? block_of_node(setup_.heap(), ref) : Block();
  return block && block.state() == setup_.as_parent(link)
             ? setup_.heap().segment().at<TreeNode>(ref)
             : nullptr;
}

std::atomic<Ref>& LabelTree::link_to(std::uint64_t label) const noexcept {
  std::atomic<Ref>* link = &root_;
  for (int depth = 0;; ++depth) {
    TreeNode* const node = follow(*link);
    if (node == nullptr || node->label.load() == label) return *link;
    link = &node->branches[branch_of(label, depth)];
  }
}

TreeNode* LabelTree::find(std::uint64_t label) const noexcept { return follow(link_to(label)); }

TreeNode* LabelTree::find_or_make(std::uint64_t label, std::string_view text) const noexcept {
  std::atomic<Ref>& link = link_to(label);
  if (TreeNode* const found = follow(link)) return found;
  const Block block = setup_.heap().allocate(sizeof(TreeNode) + text.size());
  if (!block) return nullptr;
  auto* const node = setup_.heap().segment().at<TreeNode>(block.ref());
  zero_words(node, sizeof *node);
  node->label.store(label, kRelaxed);
  node->text_bytes.store(static_cast<std::uint32_t>(text.size()), kRelaxed);
  store_words(node + 1, text.data(), text.size());
  link.store(0);  // If it is damaged, the block that it names is another's.
  setup_.replace(link, block);
  return node;
}

void LabelTree::prune(std::uint64_t label) const noexcept {
  const auto is_null = [this](const std::atomic<Ref>& link) { return follow(link) == nullptr; };
  for (;;) {
    std::atomic<Ref>* last = &root_;
    TreeNode* node = follow(root_);
    for (int depth = 0; node != nullptr; ++depth) {
      std::atomic<Ref>& link = node->branches[branch_of(label, depth)];
      TreeNode* const next = follow(link);
      if (next == nullptr) break;
      last = &link;
      node = next;
    }
    if (node == nullptr || !node->is_vacant() || !std::ranges::all_of(node->branches, is_null)) {
      return;
    }
    setup_.replace(*last, {});
  }
}

TreeNode* LabelTree::any_leaf() const noexcept {
  TreeNode* leaf = nullptr;
  for (TreeNode* next = follow(root_); next != nullptr;) {
    leaf = std::exchange(next, nullptr);
    for (const std::atomic<Ref>& link : leaf->branches) {
      if (next == nullptr) next = follow(link);
    }
  }
  return leaf;
}

}  // namespace latchbus::detail
