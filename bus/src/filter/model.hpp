// What a forest assumes of its events: for each attribute a scale, and how likely each code is.
// Attributes are taken to be independent. With no sample, events are assumed to lie where the
// filters' ranges begin and end.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "filter/predicate.hpp"
#include "filter/sampler.hpp"
#include "filter/scale.hpp"

namespace latchbus::detail {

/// A row group names an attribute by one byte, so only the most used ones have a label.
inline constexpr std::size_t kMaxLabels = 256;

class AttributeModel {
 public:
  /// Coarse ranges of codes, for comparing one sample with another. The first is absence.
  using Histogram = std::array<float, 17>;

  AttributeModel(std::span<const PointView> values, std::size_t events,
                 std::span<const PointView> edges);

  [[nodiscard]] const Scale& scale() const noexcept { return scale_; }
  [[nodiscard]] float presence() const noexcept { return 1 - buckets_[1].below; }

  /// The chance that an event's code is below this one.
  [[nodiscard]] float chance_below(std::uint32_t code) const noexcept {
    if (code >> 8 >= buckets_.size()) return 1;
    const Bucket& bucket = buckets_[code >> 8];
    const auto position = static_cast<float>(code & 255);
    return bucket.below + (position == 0 ? 0 : bucket.at_start + (bucket.spread * position / 256));
  }
  [[nodiscard]] float chance_of(CodeRange range) const noexcept {
    return chance_below(range.high + 1U) - chance_below(range.low);
  }

  void count(const PointView& value, Histogram& histogram) const noexcept;
  /// The share of `events` that would have to move for their histogram to be the model's, beyond
  /// what chance explains.
  [[nodiscard]] double distance_to(Histogram histogram, std::size_t events) const noexcept;
  [[nodiscard]] std::size_t bytes() const noexcept;

  std::size_t terms = 0;
  std::optional<std::uint8_t> label;

 private:
  /// A popular value starts a bucket, so the chance of its first code is kept apart.
  struct Bucket {
    float below = 0;
    float at_start = 0;
    float spread = 0;
  };

  void add_chance(std::span<const PointView> points, double total);

  Scale scale_;
  std::vector<Bucket> buckets_;
  Histogram histogram_{};
  std::size_t events_;
};

class Model {
 public:
  /// The predicates use attribute numbers below `attribute_count`.
  Model(std::span<const Predicate* const> predicates, std::size_t attribute_count,
        const EventSample& sample);

  /// Attributes that were named since have no model.
  [[nodiscard]] std::size_t size() const noexcept { return attributes_.size(); }
  const AttributeModel& operator[](std::size_t number) const noexcept {
    return attributes_[number];
  }

  /// From 0 for events like those that it was made from, to 1. Attributes count by their use.
  [[nodiscard]] double distance_to(const EventSample& sample) const;
  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  void give_labels();

  std::vector<AttributeModel> attributes_;
};

}  // namespace latchbus::detail
