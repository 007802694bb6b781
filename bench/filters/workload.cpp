#include "filters/workload.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bench::filters {
namespace {

template <class Rank>
std::discrete_distribution<Rank> ranks(std::size_t count, bool zipf) {
  std::vector<double> weights(count, 1);
  for (std::size_t rank = 0; zipf && rank < count; ++rank) {
    weights[rank] /= static_cast<double>(rank + 1);
  }
  return {weights.begin(), weights.end()};
}

}  // namespace

std::string name_of(std::size_t attribute) { return std::string("a") += std::to_string(attribute); }

std::string text_of(const Ranges& filter) {
  std::string text;
  for (const Range& range : filter) {
    if (!text.empty()) text += " and ";
    text += name_of(range.attribute) + " between " + std::to_string(range.low) + " and " +
            std::to_string(range.high);
  }
  return text;
}

Generator::Generator(const Workload& workload, Phase phase)
    : workload_(workload),
      rotation_(phase == Phase::first ? 0 : kAttributes / 2),
      random_(1 + rotation_),
      attribute_rank_(ranks<std::uint32_t>(kAttributes, workload.zipf)),
      bin_rank_(ranks<std::size_t>(kBins, workload.zipf)) {
  for (std::vector<std::int32_t>& bins : bins_by_rank_) {
    bins.resize(kBins);
    std::iota(bins.begin(), bins.end(), 0);
    std::ranges::shuffle(bins, random_);
  }
}

std::vector<Ranges> Generator::filters(std::size_t count) {
  std::vector<Ranges> filters(count);
  for (Ranges& filter : filters) {
    std::vector<double> parts(1 + static_cast<std::size_t>(draw_below(kMostRanges)));
    for (double& part : parts) part = std::uniform_real_distribution(0.5, 1.5)(random_);
    const double whole = std::reduce(parts.begin(), parts.end());
    for (const std::uint32_t attribute : draw_attributes(parts.size())) {
      filter.push_back(
          draw_range(attribute, std::pow(workload_.share, parts[filter.size()] / whole)));
    }
  }
  return filters;
}

std::vector<Values> Generator::events(std::size_t count) {
  std::vector<Values> events(count);
  for (Values& event : events) {
    event.by_attribute.fill(kAbsent);
    for (const std::uint32_t attribute : draw_attributes(workload_.attributes_in_event)) {
      event.by_attribute.at(attribute) = draw_value(attribute);
      event.present |= 1U << attribute;
    }
  }
  return events;
}

std::vector<std::uint32_t> Generator::draw_attributes(std::size_t count) {
  std::vector<std::uint32_t> drawn;
  while (drawn.size() < count) {
    const std::uint32_t attribute =
        (count == kAttributes ? drawn.size() : attribute_rank_(random_) + rotation_) % kAttributes;
    if (std::ranges::find(drawn, attribute) == drawn.end()) drawn.push_back(attribute);
  }
  return drawn;
}

std::int32_t Generator::draw_value(std::uint32_t attribute) {
  constexpr std::int32_t kBinWidth = kValues / kBins;
  const std::int32_t bin = bins_by_rank_.at(attribute)[bin_rank_(random_)];
  return (bin * kBinWidth) + draw_below(kBinWidth);
}

std::int32_t Generator::draw_below(std::int32_t end) {
  return std::uniform_int_distribution(0, end - 1)(random_);
}

Range Generator::draw_range(std::uint32_t attribute, double share) {
  const auto width = std::max(static_cast<std::int32_t>(std::lround(kValues * share)), 1);
  std::int32_t low = draw_below(kValues - width + 1);
  if (workload_.zipf) {
    const std::int32_t inside = draw_value(attribute);
    low = std::clamp(inside - draw_below(width), 0, kValues - width);
  }
  return {attribute, low, low + width - 1};
}

}  // namespace bench::filters
