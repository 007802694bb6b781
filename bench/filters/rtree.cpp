// A filter is a box that spans all of each attribute it does not name, absence included.
#include <boost/geometry/algorithms/covered_by.hpp>
#include <boost/geometry/algorithms/disjoint.hpp>
#include <boost/geometry/geometries/box.hpp>
#include <boost/geometry/geometries/point.hpp>
#include <boost/geometry/index/rtree.hpp>
#include <boost/geometry/strategies/strategies.hpp>
#include <utility>
#include <vector>

#include "filters/matcher.hpp"

namespace bench::filters {
namespace {

namespace geometry = boost::geometry;

using Coordinates = std::array<std::int32_t, kAttributes>;
using Point = geometry::model::point<std::int32_t, kAttributes, geometry::cs::cartesian>;
using Entry = std::pair<geometry::model::box<Point>, std::uint32_t>;

Point point_at(const Coordinates& coordinates) {
  Point point;
  [&]<std::size_t... kAxes>(std::index_sequence<kAxes...>) {
    (point.set<kAxes>(coordinates[kAxes]), ...);
  }(std::make_index_sequence<kAttributes>());
  return point;
}

std::vector<Entry> entries_for(std::span<const Ranges> filters) {
  std::vector<Entry> entries;
  entries.reserve(filters.size());
  for (const Ranges& filter : filters) {
    Coordinates low;
    Coordinates high;
    low.fill(kAbsent);
    high.fill(kValues);
    for (const Range& range : filter) {
      low[range.attribute] = range.low;
      high[range.attribute] = range.high;
    }
    entries.emplace_back(Entry::first_type(point_at(low), point_at(high)), entries.size());
  }
  return entries;
}

class Rtree final : public Matcher {
 public:
  explicit Rtree(std::span<const Ranges> filters) : tree_(entries_for(filters)) {}

  std::span<const std::uint32_t> match(const Values& event) override {
    found_.clear();
    tree_.query(geometry::index::intersects(point_at(event.by_attribute)),
                std::back_inserter(found_));
    matches_.clear();
    for (const Entry& entry : found_) matches_.push_back(entry.second);
    return matches_;
  }

 private:
  geometry::index::rtree<Entry, geometry::index::linear<16>> tree_;
  std::vector<Entry> found_;
  std::vector<std::uint32_t> matches_;
};

}  // namespace

std::unique_ptr<Matcher> make_rtree(std::span<const Ranges> filters) {
  return std::make_unique<Rtree>(filters);
}

}  // namespace bench::filters
