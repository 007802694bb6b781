#include "filter/model.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/hash.hpp"

namespace latchbus::detail {
namespace {

/// So much of the chance follows the filters, so that no place is taken to be out of the question.
constexpr double kShareUnseen = 0.1;
constexpr double kLeastPresence = 0.01;

/// A fair sample of the ends of one attribute's ranges.
class EdgeSample {
 public:
  void add(const PredicateTerm& term) {
    ++terms;
    for (std::size_t number = 0; number < term.edge_count(); ++number) {
      const PointView edge = term.edge(number);
      if (is_written_in_filter(edge) && (number % 2 == 0 || !ends_one_value(term, number))) {
        add(edge);
      }
    }
  }

  std::size_t terms = 0;
  std::vector<PointView> edges;

 private:
  static constexpr std::size_t kSize = 8192;

  /// As opposed to where a kind of value begins or ends.
  static bool is_written_in_filter(const PointView& edge) {
    return edge.key == kFalseKey || edge.key == kTrueKey || is_finite_number(edge.key) ||
           edge.key > kEmptyTextKey;
  }

  static bool ends_one_value(const PredicateTerm& term, std::size_t number) {
    const PointView low = term.edge(number - 1);
    const PointView high = term.edge(number);
    return high.key - low.key <= 1 && just_above(low).view() == high;
  }

  void add(const PointView& edge) {
    if (++seen_ <= kSize) return edges.push_back(edge);
    const std::size_t replaced = (scramble(seen_) >> 16) % seen_;
    if (replaced < kSize) edges[replaced] = edge;
  }

  std::size_t seen_ = 0;
};

}  // namespace

AttributeModel::AttributeModel(std::span<const PointView> values, std::size_t events,
                               std::span<const PointView> edges)
    : scale_(values, edges), buckets_(scale_.bucket_count()), events_(events) {
  const double presence =
      events == 0 ? 1 : static_cast<double>(values.size()) / static_cast<double>(events);
  const double present = std::max(presence, kLeastPresence);
  double unseen = values.empty() ? 1 : kShareUnseen;
  if (edges.empty()) unseen = 0;
  add_chance(values, present * (1 - unseen));
  add_chance(edges, present * unseen);
  if (values.empty() && edges.empty()) buckets_[1].spread = static_cast<float>(present);
  buckets_[0].at_start = static_cast<float>(1 - present);
  for (std::size_t number = 1; number < buckets_.size(); ++number) {
    const Bucket& before = buckets_[number - 1];
    buckets_[number].below = before.below + before.at_start + before.spread;
  }

  for (const PointView& value : values) count(value, histogram_);
  histogram_[0] = static_cast<float>(events - values.size());
}

void AttributeModel::add_chance(std::span<const PointView> points, double total) {
  for (std::size_t at = 0; at < points.size(); ++at) {
    const Code code = scale_.code_of(points[at]);
    // Some point starts each bucket. It is popular only if it comes again.
    const bool popular = (code & 255) == 0 && at != 0 && points[at] == points[at - 1];
    Bucket& bucket = buckets_[bucket_of(code)];
    (popular ? bucket.at_start : bucket.spread) +=
        static_cast<float>(total / static_cast<double>(points.size()));
  }
}

void AttributeModel::count(const PointView& value, Histogram& histogram) const noexcept {
  const std::size_t bucket = bucket_of(scale_.code_of(value));
  ++histogram[1 + (bucket * (histogram.size() - 1) / buckets_.size())];
}

double AttributeModel::distance_to(Histogram histogram, std::size_t events) const noexcept {
  if (events == 0 || events_ == 0) return events == events_ ? 0 : 1;
  const auto now_total = static_cast<double>(events);
  const auto then_total = static_cast<double>(events_);
  histogram[0] = static_cast<float>(now_total - std::reduce(histogram.begin(), histogram.end()));
  double distance = 0;
  for (std::size_t range = 0; range < histogram.size(); ++range) {
    const double now = histogram[range] / now_total;
    const double then = histogram_[range] / then_total;
    const double deviation = std::sqrt((now / now_total) + (then / then_total));
    distance += std::max(std::abs(now - then) - deviation, 0.0) / 2;
  }
  return distance;
}

std::size_t AttributeModel::bytes() const noexcept {
  return sizeof(AttributeModel) + scale_.bytes() + (buckets_.size() * sizeof(Bucket));
}

Model::Model(std::span<const Predicate* const> predicates, std::size_t attribute_count,
             const EventSample& sample) {
  std::vector<EdgeSample> uses(attribute_count);
  for (const Predicate* const predicate : predicates) {
    predicate->for_each_term([&](const PredicateTerm& term) { uses[term.attribute()].add(term); });
  }
  std::vector<std::vector<PointView>> values(attribute_count);
  for (const EventSample::Value& value : sample.values) {
    if (value.attribute < attribute_count)
      values[value.attribute].push_back(sample.point_of(value));
  }

  attributes_.reserve(attribute_count);
  for (std::size_t number = 0; number < attribute_count; ++number) {
    std::ranges::sort(values[number]);
    std::ranges::sort(uses[number].edges);
    attributes_.emplace_back(values[number], sample.events, uses[number].edges).terms =
        uses[number].terms;
  }
  give_labels();
}

void Model::give_labels() {
  std::vector<AttributeModel*> by_use;
  by_use.reserve(attributes_.size());
  for (AttributeModel& attribute : attributes_) by_use.push_back(&attribute);
  std::ranges::stable_sort(by_use, std::greater(), &AttributeModel::terms);
  for (std::size_t label = 0; label < std::min(by_use.size(), kMaxLabels); ++label) {
    by_use[label]->label = static_cast<std::uint8_t>(label);
  }
}

double Model::distance_to(const EventSample& sample) const {
  std::vector<AttributeModel::Histogram> histograms(size());
  for (const EventSample::Value& value : sample.values) {
    if (value.attribute >= size()) continue;
    attributes_[value.attribute].count(sample.point_of(value), histograms[value.attribute]);
  }
  double distance = 0;
  double terms = 0;
  for (std::size_t number = 0; number < size(); ++number) {
    const auto weight = static_cast<double>(attributes_[number].terms);
    distance += weight * attributes_[number].distance_to(histograms[number], sample.events);
    terms += weight;
  }
  return terms == 0 ? 0 : distance / terms;
}

std::size_t Model::bytes() const noexcept {
  std::size_t total = 0;
  for (const AttributeModel& attribute : attributes_) total += attribute.bytes();
  return total;
}

}  // namespace latchbus::detail
