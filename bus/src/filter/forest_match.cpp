// An event's way through a forest. Its time goes on waiting for memory, so each stage is done for
// all the trees at once, with few branches, and fetches what it needs well ahead.
#include <algorithm>
#include <bit>
#include <utility>

#include "filter/forest.hpp"

namespace latchbus::detail {
namespace {

template <class T>
void grow_to(std::vector<T>& vector, std::size_t size) {
  if (vector.size() < size) vector.resize(size);
}

CodedEvent encode(const Model& model, Workspace& event) {
  // The catch-all tree reads the first code, though it makes no difference.
  grow_to(event.codes, model.size() + 1);
  CodedEvent coded{.codes = event.codes.data(), .labels = std::min(model.size(), kMaxLabels)};
  for (const AttributeNumber attribute : event.present) {
    if (attribute >= model.size()) continue;
    const Code code = model[attribute].scale().code_of(event.values[attribute]);
    event.codes[attribute] = code;
    if (const auto label = model[attribute].label) coded.buckets[*label] = bucket_of(code);
  }
  return coded;
}

}  // namespace

std::size_t Forest::match(Workspace& event) const {
  const CodedEvent coded = encode(model(), event);
  const std::size_t most_leaves = (2 * trees_.size()) + 1;
  grow_to(event.squares, most_leaves);
  grow_to(event.walkers, most_leaves);
  grow_to(event.leaves, most_leaves);
  grow_to(event.hits, most_leaves);

  // The first group of every leaf, then the second of those that have one, and so on.
  ScanRound round{descend(event, find_squares(event)), {}};
  while (!round.links.empty()) {
    round.hits = event.hits;
    scanner_.scan(groups_, coded, round);
    collect(round.hits, &GroupHits::certain, event.matches);
    collect(round.hits, &GroupHits::doubtful, event.doubtful);
  }
  return round.lines;
}

// Offsets are listed first, so that the ids are then fetched by a loop with nothing to mispredict.
void Forest::collect(std::span<const GroupHits> hits, std::uint64_t GroupHits::* rows,
                     IdList& list) const {
  FilterId* const first = list.room_for(kGroupRows * hits.size());
  const std::span found(first, scanner_.locate(hits, rows, first));
  for (std::uint32_t& offset : found) offset = groups_.id_at(offset);
  list.end_at(first + found.size());
}

/// The event's square in each tree whose attributes it has.
std::span<const Link* const> Forest::find_squares(Workspace& event) const {
  const Code* const codes = event.codes.data();
  const PointView* const values = event.values.data();
  const Link** end = event.squares.data();
  *end++ = &trees_[Planner::kCatchAll].root;
  for (const AttributeNumber attribute : event.present) {
    if (attribute >= model().size()) continue;
    const Code x = codes[attribute];
    for (const Tree& tree : std::span(trees_.data() + planner_.first_tree_of(attribute),
                                      trees_.data() + planner_.first_tree_of(attribute + 1))) {
      const bool has_both = values[tree.second_axis].key != kAbsentKey;
      const Code y = codes[tree.second_axis] * static_cast<Code>(has_both);
      append_if(has_both, end, squares_.data() + tree.grid.square_at(x, y));
      if (tree.sprawling.is_group() && has_both) *end++ = &tree.sprawling;
    }
  }
  return {event.squares.data(), end};
}

/// Takes all the trees down a level at a time, and gives the leaves.
std::span<Link> Forest::descend(Workspace& event, std::span<const Link* const> squares) const {
  const Code* const codes = event.codes.data();
  Link* const walkers = event.walkers.data();
  Link* walkers_end = walkers;
  Link* leaves_end = event.leaves.data();
  const auto file = [&](Link link) {
    append_if(link.is_node(), walkers_end, link);
    append_if(link.is_group(), leaves_end, link);
  };
  for (const Link* const square : squares) __builtin_prefetch(square);
  for (const Link* const square : squares) file(*square);
  while (walkers_end != walkers) {
    for (const Link link : std::span(walkers, std::exchange(walkers_end, walkers))) {
      const Node& node = nodes_[link.node()];
      file(node.children[codes[node.attribute] >= node.cut ? 1 : 0]);
    }
  }
  return {event.leaves.data(), leaves_end};
}

}  // namespace latchbus::detail
