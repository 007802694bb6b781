#include "filter/value_set.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace latchbus::detail {

ValueSet ValueSet::range(Point low, Point high) {
  ValueSet set;
  if (low < high) {
    set.edges_.reserve(2);
    set.edges_.push_back(std::move(low));
    set.edges_.push_back(std::move(high));
  }
  return set;
}

ValueSet ValueSet::from(Point low) {
  ValueSet set;
  set.edges_.push_back(std::move(low));
  return set;
}

ValueSet ValueSet::only(PointView value) { return range(Point(value), just_above(value)); }

ValueSet ValueSet::starting_with(std::string_view prefix) {
  Point low(point_of_text(prefix));
  const std::size_t last_to_raise = prefix.find_last_not_of('\xFF');
  if (last_to_raise == std::string_view::npos) return from(std::move(low));
  std::string beyond(prefix.substr(0, last_to_raise + 1));
  beyond.back() = static_cast<char>(static_cast<std::uint8_t>(beyond.back()) + 1);
  return range(std::move(low), Point(point_of_text(beyond)));
}

ValueSet ValueSet::all_of(Kinds kinds) {
  ValueSet set;
  const auto add = [&](Kinds kind, std::initializer_list<std::uint64_t> keys) {
    if ((kinds & kind) == 0) return;
    for (const std::uint64_t key : keys) set.edges_.emplace_back(key);
  };
  add(kBooleans, {kFalseKey, kTrueKey + 1});
  add(kNumbers, {kNanKey, kGreatestNumberKey + 1});
  add(kStrings, {kEmptyTextKey});
  return set;
}

ValueSet ValueSet::complement() const {
  ValueSet set = *this;
  if (contains({kAbsentKey})) {
    set.edges_.erase(set.edges_.begin());
  } else {
    set.edges_.insert(set.edges_.begin(), Point(kAbsentKey));
  }
  return set;
}

bool ValueSet::contains(PointView value) const noexcept {
  return (std::ranges::upper_bound(edges_, value, {}, &Point::view) - edges_.begin()) % 2 == 1;
}

bool ValueSet::is_everything() const noexcept {
  return edges_.size() == 1 && edges_.front().key == kAbsentKey;
}

ValueSet ValueSet::held_by(std::span<const ValueSet> sets, std::size_t at_least) {
  struct Crossing {
    PointView at;
    bool enters;
  };
  std::vector<Crossing> crossings;
  for (const ValueSet& set : sets) {
    for (std::size_t edge = 0; edge < set.edges_.size(); ++edge) {
      crossings.push_back({set.edges_[edge].view(), edge % 2 == 0});
    }
  }
  std::ranges::sort(crossings, {}, &Crossing::at);

  ValueSet result;
  std::size_t holders = 0;
  for (auto crossing = crossings.begin(); crossing != crossings.end();) {
    const PointView at = crossing->at;
    for (; crossing != crossings.end() && crossing->at == at; ++crossing) {
      holders = crossing->enters ? holders + 1 : holders - 1;
    }
    const bool was_inside = result.edges_.size() % 2 == 1;
    if ((holders >= at_least) != was_inside) result.edges_.emplace_back(at);
  }
  return result;
}

}  // namespace latchbus::detail
