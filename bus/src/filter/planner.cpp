#include "filter/planner.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace latchbus::detail {
namespace {

/// Past this, neighbouring items of an `in` share a box.
constexpr std::size_t kMostBoxesForFilter = 4096;
/// The second anchor's ranges get boxes of their own only while the clause has no more than this.
constexpr std::size_t kMostBoxesInGrid = 16;

constexpr std::size_t kPredicatesToChoosePairsBy = 100'000;
/// Looking for a tree costs as much as scanning so many rows, and visiting it so many more.
constexpr double kRowsForLook = 0.5;
constexpr double kRowsForVisit = 16;
constexpr double kFewestClausesForPair = 16;

std::size_t range_count(const PredicateTerm& term) { return (term.edge_count() + 1) / 2; }

}  // namespace

Planner::Planner(Model model, std::span<const Predicate* const> predicates)
    : model_(std::move(model)) {
  trees_ = worthwhile_pairs(predicates);
  for (std::size_t number = 0; number < model_.size(); ++number) {
    const auto attribute = static_cast<AttributeNumber>(number);
    trees_.push_back({attribute, attribute});
  }
  std::ranges::sort(trees_);
  trees_.insert(trees_.begin(), Axes{});

  for (std::size_t attribute = 0, tree = kCatchAll + 1; attribute <= model_.size(); ++attribute) {
    while (tree < trees_.size() && trees_[tree][0] < attribute) ++tree;
    first_trees_.push_back(static_cast<std::uint32_t>(tree));
  }
}

std::size_t Planner::bytes() const noexcept {
  return model_.bytes() + (trees_.capacity() * sizeof(Axes)) +
         (first_trees_.capacity() * sizeof(std::uint32_t));
}

template <class Visit>
bool Planner::for_each_clause(const Predicate& predicate, const Visit& visit) {
  bool all_known = true;
  conditions_.clear();
  predicate.for_each_term([&](const PredicateTerm& term) {
    if (term.attribute() < model_.size()) {
      conditions_.push_back(condition_of(term));
    } else {
      all_known = false;
    }
    if (!term.ends_clause()) return;
    std::ranges::sort(conditions_, {}, &Condition::chance);
    visit(all_known);
    conditions_.clear();
  });
  if (predicate.is_always_true()) visit(all_known);
  return all_known;
}

CodeRange Planner::range_at(const PredicateTerm& term, std::size_t number) const {
  const Scale& scale = model_[term.attribute()].scale();
  const std::size_t end = (2 * number) + 1;
  return {scale.code_of(term.edge(end - 1)),
          end < term.edge_count() ? scale.code_below(term.edge(end)) : kAllCodes.high};
}

Planner::Condition Planner::condition_of(const PredicateTerm& term) const {
  Condition condition{term, {}, 0};
  for (std::size_t number = 0; number < range_count(term); ++number) {
    const CodeRange range = range_at(term, number);
    if (number == 0) condition.hull.low = range.low;
    condition.hull.high = range.high;
    condition.chance += model_[term.attribute()].chance_of(range);
  }
  return condition;
}

// An event skips the trees of attributes that it lacks, so a term that absence satisfies is no use.
Planner::Anchors Planner::anchors() const {
  Anchors found{};
  for (const Condition& condition : conditions_) {
    if (condition.hull.low < kPresentCodes.low) continue;
    found[found[0] == nullptr ? 0 : 1] = &condition;
    if (found[1] != nullptr) break;
  }
  return found;
}

// The rarer attribute goes first, since an event looks through the trees of those that it has.
Axes Planner::axes_for(const Condition& one, const Condition& other) const {
  const auto rank = [&](AttributeNumber number) {
    return std::pair(model_[number].presence(), number);
  };
  const AttributeNumber left = one.term.attribute();
  const AttributeNumber right = other.term.attribute();
  return rank(left) < rank(right) ? Axes{left, right} : Axes{right, left};
}

std::vector<Axes> Planner::worthwhile_pairs(std::span<const Predicate* const> predicates) {
  struct Demand {
    double clauses = 0;
    double rows_spared = 0;  ///< For each event, beside the tree of the first anchor alone.
  };
  std::map<Axes, Demand> demands;
  const std::size_t stride = (predicates.size() / kPredicatesToChoosePairsBy) | 1;
  for (std::size_t at = 0; at < predicates.size(); at += stride) {
    for_each_clause(*predicates[at], [&](bool /*all_known*/) {
      const auto [first, second] = anchors();
      if (second == nullptr) return;
      Demand& demand = demands[axes_for(*first, *second)];
      demand.clauses += static_cast<double>(stride);
      demand.rows_spared += static_cast<double>(stride) * first->chance * (1 - second->chance);
    });
  }
  std::vector<Axes> pairs;
  for (const auto& [axes, demand] : demands) {
    const double cost =
        model_[axes[0]].presence() * (kRowsForLook + (model_[axes[1]].presence() * kRowsForVisit));
    if (demand.clauses >= kFewestClausesForPair && demand.rows_spared > cost) pairs.push_back(axes);
  }
  return pairs;
}

std::optional<std::uint32_t> Planner::find_tree(Axes axes) const {
  const auto end = trees_.begin() + first_trees_[axes[0] + 1];
  const auto found = std::lower_bound(trees_.begin() + first_trees_[axes[0]], end, axes);
  if (found == end || *found != axes) return std::nullopt;
  return found - trees_.begin();
}

bool Planner::plan(const Predicate& predicate, std::vector<Box>& boxes) {
  std::size_t clauses = 0;
  predicate.for_each_term(
      [&](const PredicateTerm& term) { clauses += term.ends_clause() ? 1 : 0; });
  const std::size_t most_boxes = kMostBoxesForFilter / std::max<std::size_t>(clauses, 1);

  return for_each_clause(predicate, [&](bool all_known) {
    Anchors chosen = anchors();
    std::optional<std::uint32_t> tree;
    if (chosen[1] != nullptr) tree = find_tree(axes_for(*chosen[0], *chosen[1]));
    if (!tree) chosen[1] = nullptr;
    if (!tree && chosen[0] != nullptr) tree = find_tree(axes_for(*chosen[0], *chosen[0]));

    Box box{tree.value_or(kCatchAll), {}, row_for(predicate, chosen)};
    box.row.is_whole = box.row.is_whole && all_known;
    add_boxes(box, chosen, most_boxes, boxes);
  });
}

Row Planner::row_for(const Predicate& predicate, const Anchors& anchors) const {
  Row row{.id = predicate.id(), .is_whole = predicate.is_one_box()};
  for (const Condition& condition : conditions_) {
    if (&condition == anchors[0] || &condition == anchors[1]) continue;
    const std::optional<std::uint8_t> label = model_[condition.term.attribute()].label;
    if (!label || row.columns == kMaxColumns) {
      row.is_whole = false;
      continue;
    }
    std::uint8_t* const column = &row.bytes[kAxisStrips + (kColumnStrips * row.columns++)];
    column[0] = *label;
    column[1] = bucket_of(condition.hull.low);
    column[2] = bucket_of(condition.hull.high);
  }
  return row;
}

void Planner::add_boxes(Box box, const Anchors& anchors, std::size_t most,
                        std::vector<Box>& boxes) {
  cover(anchors[0], most, covers_[0]);
  cover(anchors[1], std::max<std::size_t>(std::min(most, kMostBoxesInGrid) / covers_[0].size(), 1),
        covers_[1]);
  const bool swapped = anchors[1] != nullptr && anchors[1]->term.attribute() == trees_[box.tree][0];
  for (const CodeRange first : covers_[0]) {
    for (const CodeRange second : covers_[1]) {
      box.area = swapped ? Area{second, first} : Area{first, second};
      boxes.push_back(box);
    }
  }
}

/// At most so many ranges that hold all of the anchor's.
void Planner::cover(const Condition* anchor, std::size_t most,
                    std::vector<CodeRange>& ranges) const {
  ranges.clear();
  const std::size_t count = anchor == nullptr ? 1 : range_count(anchor->term);
  if (count == 1) return ranges.push_back(anchor == nullptr ? kAllCodes : anchor->hull);
  const std::size_t ranges_in_each = (count + most - 1) / most;
  for (std::size_t number = 0; number < count; ++number) {
    const CodeRange range = range_at(anchor->term, number);
    if (number % ranges_in_each == 0 && (number == 0 || range.low > ranges.back().high + 1)) {
      ranges.push_back(range);
    }
    ranges.back().high = range.high;
  }
}

RowGroup empty_leaf(Axes axes, const Area& area) noexcept {
  RowGroup leaf;
  leaf.axes = {LeafAxis::over(axes[0], area[0]), LeafAxis::over(axes[1], area[1])};
  return leaf;
}

Row row_in_leaf(const Box& box, const RowGroup& leaf, const Area& area) noexcept {
  Row row = box.row;
  for (std::size_t axis = 0; axis < area.size(); ++axis) {
    const auto [low, high] = box.area[axis];
    row.bytes[2 * axis] = low < area[axis].low ? 0 : leaf.axes[axis].byte_of(low);
    row.bytes[(2 * axis) + 1] = high > area[axis].high ? 255 : leaf.axes[axis].byte_of(high);
  }
  return row;
}

}  // namespace latchbus::detail
