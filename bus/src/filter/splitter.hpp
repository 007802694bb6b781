// Cuts a forest's trees into disjoint leaves. A box that straddles a cut goes to both sides, so
// cuts cost memory. All the trees compete for one budget, and the cuts that spare events the most
// scanning for each byte come first. Popular regions so end up finely cut.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "filter/grid.hpp"
#include "filter/planner.hpp"
#include "filter/row_group.hpp"

namespace latchbus::detail {

struct Node {
  AttributeNumber attribute;
  Code cut;  ///< The least code of the second child.
  std::array<Link, 2> children;
};

class Splitter {
 public:
  /// Gives the link to a leaf's groups. The boxes come in order of falling `Row::columns`.
  using MakeLeaf =
      std::function<Link(std::uint32_t tree, const Area&, std::span<const Box* const>)>;

  Splitter(const Planner& planner, std::span<const Box> boxes);

  /// Makes the best cut that is left. False if none is worth making, or the budget is spent.
  bool cut_once();
  /// About what the leaves will take.
  [[nodiscard]] std::size_t bytes() const noexcept { return spent_bytes_; }

  [[nodiscard]] const Grid& grid(std::uint32_t tree) const noexcept { return grids_[tree]; }

  /// Makes a tree's leaves, and gives its root.
  Link finish_tree(std::uint32_t tree, const MakeLeaf& make_leaf) {
    return finish(tree, make_leaf);
  }
  /// After every tree is finished.
  std::vector<Node> take_nodes() { return std::move(nodes_); }

 private:
  struct Member {
    Area area;
    std::uint32_t box;
    std::uint32_t bytes;
  };

  struct Cell {
    std::uint32_t tree;
    Area area;
    std::vector<Member> members;
    Link node{};                  ///< Once it has been cut.
    std::uint32_t low_child = 0;  ///< The other follows it.
  };

  struct Cut {
    float merit = 0;  ///< Bytes of scanning spared for each event, over the bytes that it adds.
    std::uint32_t cell = 0;
    std::uint32_t added_bytes = 0;
    std::uint8_t axis = 0;
    Code at = 0;

    friend bool operator<(const Cut& left, const Cut& right) { return left.merit < right.merit; }
  };

  struct Places {
    Code first;
    unsigned shift;  ///< They are two to this power apart.
  };

  [[nodiscard]] Places places_to_try(const Cell& cell, std::size_t axis) const;
  void consider(std::uint32_t cell);
  [[nodiscard]] Cut best_cut(std::uint32_t number, std::uint8_t axis) const;
  void make(const Cut& cut);
  Link finish(std::uint32_t number, const MakeLeaf& make_leaf);

  const Planner& planner_;
  std::span<const Box> boxes_;
  std::vector<Grid> grids_;
  std::vector<Cell> cells_;  ///< The roots come first.
  std::vector<Cut> cuts_;    ///< A heap.
  std::vector<Node> nodes_;
  std::size_t spent_bytes_ = 0;
  std::size_t budget_bytes_ = 0;
  std::vector<const Box*> leaf_boxes_;
};

}  // namespace latchbus::detail
