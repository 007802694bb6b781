// R+ trees over one or two attributes each, that between them hold every filter of an index.
//
// A tree's leaves are disjoint, so an event reaches one leaf in each. The cuts are fixed when the
// forest is built. Filters that come and go afterwards enter and leave the leaves in place.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "filter/grid.hpp"
#include "filter/planner.hpp"
#include "filter/predicate.hpp"
#include "filter/row_group_pool.hpp"
#include "filter/sampler.hpp"
#include "filter/scan.hpp"
#include "filter/splitter.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

class Forest {
 public:
  /// Gives null soon after `abandon` is set.
  static std::unique_ptr<Forest> build(Model model, std::span<const Predicate* const> predicates,
                                       const Scanner& scanner, const std::atomic<bool>& abandon);

  /// Use `build`. This makes trees with nothing in them.
  Forest(Model model, std::span<const Predicate* const> predicates, const Scanner& scanner);

  [[nodiscard]] const Model& model() const noexcept { return planner_.model(); }
  [[nodiscard]] std::size_t tree_count() const noexcept { return trees_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Replaces `boxes` with the filter's, and returns as `Planner::plan` does. One thread at a time
  /// may do so while others match.
  bool plan(const Predicate& predicate, std::vector<Box>& boxes);
  void insert(const Box& box);
  /// Takes out whatever there is of it.
  void erase(const Box& box) noexcept;

  /// Appends to the event's `matches` and `doubtful`. Returns the work that took, in cache lines.
  std::size_t match(Workspace& event) const;

 private:
  struct Tree {
    Grid grid;
    AttributeNumber second_axis = 0;
    Link root;
    /// One more leaf, over the whole tree, for late boxes that would have needed too many copies.
    Link sprawling;
  };

  void lay_grid(std::uint32_t number, Grid grid);
  void link_squares(const Grid& grid, const Area& area, Link link) noexcept;
  void link_squares_below(std::uint32_t tree, const Area& area, Link link) noexcept;
  [[nodiscard]] std::size_t axis_of(std::uint32_t tree, const Node& node) const noexcept;
  Link make_leaf(std::uint32_t tree, const Area& area, std::span<const Box* const> boxes);
  template <class Visit>
  bool for_each_leaf(Link& link, const Box& box, const Area& area, const Visit& visit);
  bool sprawls(const Box& box) noexcept;
  void insert_in_leaf(Link& leaf, const Box& box, const Area& area);
  bool erase_from_leaf(Link leaf, FilterId id) noexcept;

  std::span<const Link* const> find_squares(Workspace& event) const;
  std::span<Link> descend(Workspace& event, std::span<const Link* const> squares) const;
  void collect(std::span<const GroupHits> hits, std::uint64_t GroupHits::* rows,
               IdList& list) const;

  Planner planner_;
  Scanner scanner_;
  std::vector<Tree> trees_;    ///< In the order of `Planner::trees`.
  std::vector<Link> squares_;  ///< Of all their grids.
  std::vector<Node> nodes_;
  RowGroupPool groups_;
};

}  // namespace latchbus::detail
