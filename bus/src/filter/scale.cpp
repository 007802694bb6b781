#include "filter/scale.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace latchbus::detail {
namespace {

/// Absence, what lies below every point seen, and the unused last bucket take the other three.
constexpr std::size_t kMostQuantiles = 253;
constexpr std::size_t kFewestQuantiles = 8;
/// The rest of the buckets go where the events are.
constexpr double kShareForEdges = 0.25;

struct WeightedPoint {
  PointView point;
  double weight;
};

/// Each distinct point, in order. None outweighs `heaviest`, since it cannot use two buckets.
std::vector<WeightedPoint> weigh(std::span<const PointView> values,
                                 std::span<const PointView> edges, double heaviest) {
  const double edges_share = values.empty() ? 1 : kShareForEdges;
  std::vector<WeightedPoint> points;
  auto value = values.begin();
  auto edge = edges.begin();
  while (value != values.end() || edge != edges.end()) {
    const bool is_value = edge == edges.end() || (value != values.end() && *value < *edge);
    const PointView point = is_value ? *value++ : *edge++;
    if (points.empty() || points.back().point != point) points.push_back({point, 0});
    const double weight = is_value ? (1 - edges_share) / static_cast<double>(values.size())
                                   : edges_share / static_cast<double>(edges.size());
    points.back().weight = std::min(points.back().weight + weight, heaviest);
  }
  return points;
}

/// Starts buckets of about equal weight. The least and the greatest point each start one.
void add_quantiles(std::span<const WeightedPoint> points, std::size_t count,
                   std::vector<Point>& starts) {
  double weight_left = 0;
  for (const WeightedPoint& each : points) weight_left += each.weight;
  double room = 0;
  for (const WeightedPoint& each : points) {
    const bool is_last = &each == &points.back();
    if (is_last || (each.weight / 2 >= room && count > 1)) {
      starts.emplace_back(each.point);
      room = weight_left / static_cast<double>(std::max<std::size_t>(--count, 1));
    }
    room -= each.weight;
    weight_left -= each.weight;
  }
}

}  // namespace

Scale::Scale(std::span<const PointView> values, std::span<const PointView> edges) {
  const std::size_t quantiles = std::clamp(2 * edges.size(), kFewestQuantiles, kMostQuantiles);
  starts_.emplace_back(kAbsentKey + 1);
  add_quantiles(weigh(values, edges, 1 / static_cast<double>(quantiles)), quantiles, starts_);

  for (const Point& start : starts_) {
    keys_.push_back(start.key);
    has_tails_ = has_tails_ || !start.tail.empty();
  }
  keys_.resize(std::bit_ceil(keys_.size() + 1), std::numeric_limits<std::uint64_t>::max());

  first_marks_.assign(2, 0);
  for (std::size_t bucket = 1; bucket < bucket_count(); ++bucket) {
    if (!is_interpolated(bucket)) add_marks(bucket, edges);
    first_marks_.push_back(static_cast<std::uint32_t>(marks_.size()));
  }
}

void Scale::add_marks(std::size_t bucket, std::span<const PointView> edges) {
  edges = {std::ranges::upper_bound(edges, starts_[bucket - 1].view()), edges.end()};
  if (bucket < starts_.size()) {
    edges = {edges.begin(), std::ranges::lower_bound(edges, starts_[bucket].view())};
  }
  const std::size_t stride = (edges.size() / 256) + 1;
  for (std::size_t at = 0; at < edges.size(); at += stride) {
    if (at == 0 || edges[at] != marks_.back().view()) marks_.emplace_back(edges[at]);
  }
}

std::size_t Scale::rank_in(std::size_t bucket, const PointView& value,
                           bool strictly_below) const noexcept {
  const std::span marks(marks_.data() + first_marks_[bucket],
                        marks_.data() + first_marks_[bucket + 1]);
  return search(marks, value, strictly_below) * 256 / (marks.size() + 1);
}

std::size_t Scale::search(std::span<const Point> points, const PointView& value,
                          bool strictly_below) noexcept {
  const auto end = strictly_below ? std::ranges::lower_bound(points, value, {}, &Point::view)
                                  : std::ranges::upper_bound(points, value, {}, &Point::view);
  return static_cast<std::size_t>(end - points.begin());
}

std::size_t Scale::bytes() const noexcept {
  return ((starts_.capacity() + marks_.capacity()) * sizeof(Point)) +
         (keys_.capacity() * sizeof(std::uint64_t)) +
         (first_marks_.capacity() * sizeof(std::uint32_t));
}

}  // namespace latchbus::detail
