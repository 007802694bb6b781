// Decides which trees a forest has, and where in them a filter goes.
//
// A clause joins the tree for its two terms that are least likely to hold. Each attribute also has
// a tree of its own, for clauses with one term and for pairs too rare to be worth a tree. A filter
// always gets the same boxes from one planner, which is how its rows are found again.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "filter/model.hpp"
#include "filter/predicate.hpp"
#include "filter/row_group.hpp"

namespace latchbus::detail {

/// A tree's attributes. They are the same in the tree of one attribute, which uses the first axis.
using Axes = std::array<AttributeNumber, 2>;
using Area = std::array<CodeRange, 2>;

inline constexpr Area kRootArea = {kPresentCodes, kPresentCodes};

/// The parts of an area below a cut, and from it on.
inline std::array<Area, 2> halves_of(const Area& area, std::size_t axis, Code cut) noexcept {
  std::array<Area, 2> halves = {area, area};
  halves[0][axis].high = cut - 1;
  halves[1][axis].low = cut;
  return halves;
}

struct Box {
  std::uint32_t tree;
  Area area;
  Row row;  ///< All but the strips for the axes, which depend on the leaf.
};

class Planner {
 public:
  /// Every event visits this tree, which is never cut. It has the clauses that need no attribute
  /// to be present, or none that the model knows.
  static constexpr std::uint32_t kCatchAll = 0;

  Planner(Model model, std::span<const Predicate* const> predicates);

  [[nodiscard]] const Model& model() const noexcept { return model_; }
  [[nodiscard]] std::span<const Axes> trees() const noexcept { return trees_; }
  /// Trees are in order of their axes. Those that start with `attribute + 1` follow.
  [[nodiscard]] std::uint32_t first_tree_of(std::size_t attribute) const noexcept {
    return first_trees_[attribute];
  }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Appends the filter's boxes. Returns false if it uses an attribute that has no model.
  bool plan(const Predicate& predicate, std::vector<Box>& boxes);

 private:
  struct Condition {
    PredicateTerm term;
    CodeRange hull;
    float chance;
  };

  /// The conditions that place a clause, the less likely first. Either may be null.
  using Anchors = std::array<const Condition*, 2>;

  template <class Visit>
  bool for_each_clause(const Predicate& predicate, const Visit& visit);
  [[nodiscard]] Condition condition_of(const PredicateTerm& term) const;
  [[nodiscard]] CodeRange range_at(const PredicateTerm& term, std::size_t number) const;
  [[nodiscard]] Anchors anchors() const;
  [[nodiscard]] Axes axes_for(const Condition& one, const Condition& other) const;
  [[nodiscard]] std::vector<Axes> worthwhile_pairs(std::span<const Predicate* const> predicates);
  [[nodiscard]] std::optional<std::uint32_t> find_tree(Axes axes) const;
  [[nodiscard]] Row row_for(const Predicate& predicate, const Anchors& anchors) const;
  void add_boxes(Box box, const Anchors& anchors, std::size_t most, std::vector<Box>& boxes);
  void cover(const Condition* anchor, std::size_t most, std::vector<CodeRange>& ranges) const;

  Model model_;
  std::vector<Axes> trees_;
  std::vector<std::uint32_t> first_trees_;

  std::vector<Condition> conditions_;  ///< Of the clause in hand, the least likely first.
  std::array<std::vector<CodeRange>, 2> covers_;
};

/// The header of a leaf with no rows.
RowGroup empty_leaf(Axes axes, const Area& area) noexcept;

/// The box's row, for the leaf that covers `area`.
Row row_in_leaf(const Box& box, const RowGroup& leaf, const Area& area) noexcept;

}  // namespace latchbus::detail
