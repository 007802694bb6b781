#include "filter/splitter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace latchbus::detail {
namespace {

/// The leaves and nodes may take so many times what one row for each box would.
constexpr std::size_t kBudgetInCopies = 5;
constexpr std::size_t kRowsNotWorthCutting = 24;
/// A header, half a line of padding, and the node above.
constexpr std::size_t kLeafOverheadBytes = sizeof(RowGroup) + (kLineBytes / 2) + sizeof(Node);
/// Passing a node takes as long as scanning so many bytes.
constexpr float kBytesForNode = 48;
constexpr std::uint32_t kPlacesToTry = 32;
constexpr std::size_t kMostGridBits = 14;

/// It has about a square for each box.
Grid grid_for(const Model& model, Axes axes, std::size_t boxes) {
  const auto bits =
      static_cast<int>(std::min<std::size_t>(std::bit_width(boxes / 2), kMostGridBits));
  Grid grid;
  const auto divide = [&](std::size_t axis, int wanted_bits) {
    const int code_bits = static_cast<int>(std::bit_width(model[axes[axis]].scale().last_code()));
    grid.shifts[axis] = static_cast<std::uint8_t>(std::max(code_bits - wanted_bits, 0));
    return static_cast<std::uint8_t>(code_bits - grid.shifts[axis]);
  };
  if (axes[0] != axes[1]) grid.row_bits = divide(1, bits / 2);
  grid.column_bits = divide(0, bits - grid.row_bits);
  return grid;
}

}  // namespace

Splitter::Splitter(const Planner& planner, std::span<const Box> boxes)
    : planner_(planner), boxes_(boxes) {
  const auto trees = static_cast<std::uint32_t>(planner.trees().size());
  for (std::uint32_t tree = 0; tree < trees; ++tree) cells_.push_back({tree, kRootArea, {}});
  for (std::uint32_t number = 0; number < boxes.size(); ++number) {
    const Box& box = boxes[number];
    const auto bytes = static_cast<std::uint32_t>(box.row.size());
    cells_[box.tree].members.push_back({box.area, number, bytes});
    spent_bytes_ += bytes;
  }
  // Cuts keep the order, and groups want their rows in this one.
  for (Cell& root : cells_) std::ranges::stable_sort(root.members, std::greater(), &Member::bytes);
  budget_bytes_ = kBudgetInCopies * spent_bytes_;
  grids_.resize(trees);
  for (std::uint32_t tree = Planner::kCatchAll + 1; tree < trees; ++tree) {
    grids_[tree] = grid_for(planner.model(), planner.trees()[tree], cells_[tree].members.size());
    consider(tree);
  }
}

bool Splitter::cut_once() {
  if (cuts_.empty() || spent_bytes_ >= budget_bytes_) return false;
  std::ranges::pop_heap(cuts_, std::less());
  const Cut cut = cuts_.back();
  cuts_.pop_back();
  make(cut);
  return true;
}

void Splitter::consider(std::uint32_t cell) {
  if (cells_[cell].members.size() <= kRowsNotWorthCutting) return;
  const Axes axes = planner_.trees()[cells_[cell].tree];
  const Cut best = std::max(best_cut(cell, 0), axes[0] == axes[1] ? Cut() : best_cut(cell, 1));
  if (best.merit <= 0) return;
  cuts_.push_back(best);
  std::ranges::push_heap(cuts_, std::less());
}

// They are evenly spaced over what the members cover, and on the grid's lines if it has any here.
Splitter::Places Splitter::places_to_try(const Cell& cell, std::size_t axis) const {
  const CodeRange side = cell.area[axis];
  Code least = side.high;
  Code greatest = side.low;
  for (const Member& member : cell.members) {
    least = std::min(least, std::max(member.area[axis].low, side.low));
    greatest = std::max(greatest, std::min(member.area[axis].high, side.high));
  }
  const Code last = planner_.model()[planner_.trees()[cell.tree][axis]].scale().last_code();
  const unsigned grid_shift = grids_[cell.tree].shifts[axis];
  const bool spans_squares = side.low >> grid_shift < std::min(side.high, last) >> grid_shift;
  const unsigned shift = std::max<unsigned>(std::bit_width((greatest - least) / (kPlacesToTry - 1)),
                                            spans_squares ? grid_shift : 0);
  return {static_cast<Code>(least >> shift << shift), shift};
}

Splitter::Cut Splitter::best_cut(std::uint32_t number, std::uint8_t axis) const {
  const Cell& cell = cells_[number];
  const CodeRange side = cell.area[axis];
  const auto [first, shift] = places_to_try(cell, axis);
  std::array<std::size_t, kPlacesToTry + 1> bytes_starting{};
  std::array<std::size_t, kPlacesToTry + 1> bytes_ending{};
  std::size_t bytes = 0;
  for (const Member& member : cell.members) {
    const auto [low, high] = member.area[axis];
    bytes_starting[(std::max(low, side.low) - first) >> shift] += member.bytes;
    bytes_ending[(std::min(high, side.high) - first) >> shift] += member.bytes;
    bytes += member.bytes;
  }

  const Axes axes = planner_.trees()[cell.tree];
  const AttributeModel& along = planner_.model()[axes[axis]];
  const float chance_across =
      axes[0] == axes[1] ? 1 : planner_.model()[axes[1 - axis]].chance_of(cell.area[1 - axis]);
  const float chance_before = along.chance_below(side.low);
  const float chance = along.chance_of(side);

  Cut best;
  std::size_t low_bytes = 0;
  std::size_t high_bytes = bytes;
  for (std::uint32_t place = 0; place <= kPlacesToTry; ++place) {
    const std::uint32_t at = first + (place << shift);
    if (at > side.low && at <= side.high) {
      const float low_chance = along.chance_below(at) - chance_before;
      const float spared = (low_chance * static_cast<float>(bytes - low_bytes)) +
                           ((chance - low_chance) * static_cast<float>(bytes - high_bytes)) -
                           (chance * kBytesForNode);
      const std::size_t added = low_bytes + high_bytes - bytes + kLeafOverheadBytes;
      best = std::max(best, Cut{chance_across * spared / static_cast<float>(added), number,
                                static_cast<std::uint32_t>(added), axis, static_cast<Code>(at)});
    }
    low_bytes += bytes_starting[place];
    high_bytes -= bytes_ending[place];
  }
  return best;
}

void Splitter::make(const Cut& cut) {
  Cell& parent = cells_[cut.cell];
  const std::array<Area, 2> halves = halves_of(parent.area, cut.axis, cut.at);
  Cell low{parent.tree, halves[0], {}};
  Cell high{parent.tree, halves[1], std::move(parent.members)};

  const auto reaches_low = [&](const Member& member) { return member.area[cut.axis].low < cut.at; };
  low.members.reserve(static_cast<std::size_t>(std::ranges::count_if(high.members, reaches_low)));
  std::ranges::copy_if(high.members, std::back_inserter(low.members), reaches_low);
  std::erase_if(high.members,
                [&](const Member& member) { return member.area[cut.axis].high < cut.at; });
  if (high.members.size() < high.members.capacity() / 2) high.members.shrink_to_fit();

  const auto low_child = static_cast<std::uint32_t>(cells_.size());
  parent.node = Link::to_node(nodes_.size());
  parent.low_child = low_child;
  nodes_.push_back({planner_.trees()[parent.tree][cut.axis], cut.at, {}});
  cells_.push_back(std::move(low));
  cells_.push_back(std::move(high));
  spent_bytes_ += cut.added_bytes;
  consider(low_child);
  consider(low_child + 1);
}

Link Splitter::finish(std::uint32_t number, const MakeLeaf& make_leaf) {
  Cell& cell = cells_[number];
  if (cell.node.is_node()) {
    nodes_[cell.node.node()].children = {finish(cell.low_child, make_leaf),
                                         finish(cell.low_child + 1, make_leaf)};
    return cell.node;
  }
  leaf_boxes_.clear();
  for (const Member& member : std::exchange(cell.members, {})) {
    leaf_boxes_.push_back(&boxes_[member.box]);
  }
  return make_leaf(cell.tree, cell.area, leaf_boxes_);
}

}  // namespace latchbus::detail
