// Building a forest, and changing it. forest_match.cpp reads it.
#include "filter/forest.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace latchbus::detail {
namespace {

constexpr std::size_t kMostCopiesOfLateBox = 64;

}  // namespace

Forest::Forest(Model model, std::span<const Predicate* const> predicates, const Scanner& scanner)
    : planner_(std::move(model), predicates), scanner_(scanner), trees_(planner_.trees().size()) {}

std::unique_ptr<Forest> Forest::build(Model model, std::span<const Predicate* const> predicates,
                                      const Scanner& scanner, const std::atomic<bool>& abandon) {
  auto forest = std::make_unique<Forest>(std::move(model), predicates, scanner);
  std::vector<Box> boxes;
  boxes.reserve(predicates.size());
  for (const Predicate* const predicate : predicates) {
    if (abandon) return nullptr;
    forest->planner_.plan(*predicate, boxes);
  }

  Splitter splitter(forest->planner_, boxes);
  while (splitter.cut_once()) {
    if (abandon) return nullptr;
  }

  forest->groups_.reserve(splitter.bytes());
  const Splitter::MakeLeaf make_leaf = std::bind_front(&Forest::make_leaf, forest.get());
  for (std::uint32_t tree = 0; tree < forest->trees_.size(); ++tree) {
    if (abandon) return nullptr;
    forest->trees_[tree].root = splitter.finish_tree(tree, make_leaf);
  }
  forest->nodes_ = splitter.take_nodes();
  forest->nodes_.shrink_to_fit();
  for (std::uint32_t tree = 0; tree < forest->trees_.size(); ++tree) {
    forest->lay_grid(tree, splitter.grid(tree));
  }
  forest->squares_.shrink_to_fit();
  return forest;
}

void Forest::lay_grid(std::uint32_t number, Grid grid) {
  Tree& tree = trees_[number];
  tree.second_axis = planner_.trees()[number][1];
  tree.grid = tree.root.is_node() ? grid : Grid();
  tree.grid.first_square = static_cast<std::uint32_t>(squares_.size());
  squares_.resize(squares_.size() + tree.grid.squares());
  link_squares_below(number, kRootArea, tree.root);
}

void Forest::link_squares(const Grid& grid, const Area& area, Link link) noexcept {
  grid.for_each_square_in(area, [&](std::size_t square) { squares_[square] = link; });
}

// Each square ends up with the deepest link that covers all of it.
void Forest::link_squares_below(std::uint32_t tree, const Area& area, Link link) noexcept {
  link_squares(trees_[tree].grid, area, link);
  if (!link.is_node()) return;
  const Node& node = nodes_[link.node()];
  const std::array<Area, 2> halves = halves_of(area, axis_of(tree, node), node.cut);
  link_squares_below(tree, halves[0], node.children[0]);
  link_squares_below(tree, halves[1], node.children[1]);
}

std::size_t Forest::axis_of(std::uint32_t tree, const Node& node) const noexcept {
  return node.attribute == planner_.trees()[tree][0] ? 0 : 1;
}

Link Forest::make_leaf(std::uint32_t tree, const Area& area, std::span<const Box* const> boxes) {
  RowGroup header = empty_leaf(planner_.trees()[tree], area);
  std::array<Row, kGroupRows> rows;
  std::size_t count = 0;
  const auto add_group = [&] {
    header.next = groups_.add(RowGroupDraft::of(header, std::span(rows).first(count)));
    count = 0;
  };
  for (const Box* const box : boxes) {
    rows[count++] = row_in_leaf(*box, header, area);
    if (count == kGroupRows) add_group();
  }
  if (count != 0) add_group();
  return header.next;
}

std::size_t Forest::bytes() const noexcept {
  return planner_.bytes() + (trees_.size() * sizeof(Tree)) + (squares_.size() * sizeof(Link)) +
         (nodes_.size() * sizeof(Node)) + groups_.bytes();
}

bool Forest::plan(const Predicate& predicate, std::vector<Box>& boxes) {
  boxes.clear();
  return planner_.plan(predicate, boxes);
}

/// Visits the leaves that the box reaches, for as long as `visit` returns true.
template <class Visit>
bool Forest::for_each_leaf(Link& link, const Box& box, const Area& area, const Visit& visit) {
  if (!link.is_node()) return visit(link, area);
  Node& node = nodes_[link.node()];
  const std::size_t axis = axis_of(box.tree, node);
  const std::array<Area, 2> halves = halves_of(area, axis, node.cut);
  const auto [low, high] = box.area[axis];
  return (low >= node.cut || for_each_leaf(node.children[0], box, halves[0], visit)) &&
         (high < node.cut || for_each_leaf(node.children[1], box, halves[1], visit));
}

// It also starts to fetch the leaves, so that they arrive together.
bool Forest::sprawls(const Box& box) noexcept {
  std::size_t leaves = 0;
  return !for_each_leaf(trees_[box.tree].root, box, kRootArea, [&](Link leaf, const Area&) {
    if (leaf.is_group()) groups_.prefetch(leaf);
    return ++leaves <= kMostCopiesOfLateBox;
  });
}

void Forest::insert(const Box& box) {
  Tree& tree = trees_[box.tree];
  if (sprawls(box)) return insert_in_leaf(tree.sprawling, box, kRootArea);
  for_each_leaf(tree.root, box, kRootArea, [&](Link& leaf, const Area& area) {
    insert_in_leaf(leaf, box, area);
    link_squares(tree.grid, area, leaf);
    return true;
  });
}

void Forest::insert_in_leaf(Link& leaf, const Box& box, const Area& area) {
  RowGroup header = empty_leaf(planner_.trees()[box.tree], area);
  const Row row = row_in_leaf(box, header, area);
  if (leaf.is_group() && groups_[leaf].rows() < kGroupRows) {
    leaf = groups_.replace(leaf, RowGroupDraft::with(groups_[leaf], row));
  } else {
    header.next = leaf;
    leaf = groups_.add(RowGroupDraft::of(header, {&row, 1}));
  }
}

// Rows do not say which of a filter's boxes they came from. Taking any one with its id for each box
// comes to the same in the end.
void Forest::erase(const Box& box) noexcept {
  Tree& tree = trees_[box.tree];
  if (sprawls(box) && erase_from_leaf(tree.sprawling, box.row.id)) return;
  for_each_leaf(tree.root, box, kRootArea, [&](Link leaf, const Area&) {
    erase_from_leaf(leaf, box.row.id);
    return true;
  });
}

bool Forest::erase_from_leaf(Link leaf, FilterId id) noexcept {
  for (Link previous, link = leaf; link.is_group();
       previous = std::exchange(link, groups_[link].next)) {
    const std::size_t position = find_row(groups_[link], id);
    if (position == groups_[link].rows()) continue;
    // Only a leaf's first group takes new rows, so a later one would stay empty.
    if (groups_[link].rows() == 1 && previous.is_group()) {
      groups_.unlink(previous, link);
    } else {
      groups_.shrink(link, RowGroupDraft::without(groups_[link], position));
    }
    return true;
  }
  return false;
}

}  // namespace latchbus::detail
