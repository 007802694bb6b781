// Le Subscribe groups filters into clusters that share an access predicate and a size, stores each
// cluster by columns, and tests only the clusters whose access predicate an event satisfies.
//
// Its access predicates are equalities, which these filters lack. Here one is "the value is in this
// bin", and a filter joins each bin that its most selective range touches.
#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "filters/matcher.hpp"

namespace bench::filters {
namespace {

constexpr std::int32_t kBins = 64;
constexpr std::int32_t kBinWidth = kValues / kBins;

class Selectivity {
 public:
  explicit Selectivity(std::span<const Values> events) {
    for (std::size_t attribute = 0; attribute < kAttributes; ++attribute) {
      for (const Values& event : events)
        values_[attribute].push_back(event.by_attribute[attribute]);
      std::ranges::sort(values_[attribute]);
    }
  }

  [[nodiscard]] Ranges most_selective_first(const Ranges& filter) const {
    std::vector<std::pair<std::ptrdiff_t, Range>> counted;
    for (const Range& range : filter) {
      const std::vector<std::int32_t>& values = values_[range.attribute];
      counted.emplace_back(std::ranges::upper_bound(values, range.high) -
                               std::ranges::lower_bound(values, range.low),
                           range);
    }
    std::ranges::sort(counted, {}, [](const auto& each) { return each.first; });
    Ranges sorted;
    for (const auto& [events, range] : counted) sorted.push_back(range);
    return sorted;
  }

 private:
  std::array<std::vector<std::int32_t>, kAttributes> values_;
};

struct Cluster {
  std::array<std::vector<Range>, kMostRanges> columns;
  std::vector<std::uint32_t> ids;
};

class Clusters final : public Matcher {
 public:
  Clusters(std::span<const Ranges> filters, std::span<const Values> events) {
    const Selectivity selectivity(events);
    for (std::uint32_t id = 0; id < filters.size(); ++id) {
      Ranges filter = selectivity.most_selective_first(filters[id]);
      const Range access = filter.front();
      // Within its bins the access range nearly always holds, so it is tested last.
      std::ranges::rotate(filter, filter.begin() + 1);
      for (std::int32_t bin = access.low / kBinWidth; bin <= access.high / kBinWidth; ++bin) {
        Cluster& cluster = clusters_in(access.attribute, bin)[filter.size() - 1];
        cluster.ids.push_back(id);
        for (std::size_t at = 0; at < filter.size(); ++at)
          cluster.columns[at].push_back(filter[at]);
      }
    }
  }

  std::span<const std::uint32_t> match(const Values& event) override {
    matches_.clear();
    for (std::uint32_t rest = event.present; rest != 0; rest &= rest - 1) {
      const auto attribute = static_cast<std::uint32_t>(std::countr_zero(rest));
      const BySize& clusters = clusters_in(attribute, event.by_attribute[attribute] / kBinWidth);
      [&]<std::size_t... kIndexes>(std::index_sequence<kIndexes...>) {
        (scan(clusters[kIndexes], event, std::make_index_sequence<kIndexes + 1>()), ...);
      }(std::make_index_sequence<kMostRanges>());
    }
    return matches_;
  }

 private:
  using BySize = std::array<Cluster, kMostRanges>;

  BySize& clusters_in(std::uint32_t attribute, std::int32_t bin) {
    return clusters_[(attribute * kBins) + static_cast<std::uint32_t>(bin)];
  }

  /// Each size has its own unrolled loop.
  template <std::size_t... kColumns>
  void scan(const Cluster& cluster, const Values& event,
            std::index_sequence<kColumns...> /*columns*/) {
    const std::array columns = {cluster.columns[kColumns].data()...};
    const auto holds = [&](const Range& range) {
      return range.holds(event.by_attribute[range.attribute]);
    };
    for (std::size_t row = 0, rows = cluster.ids.size(); row < rows; ++row) {
      if ((holds(columns[kColumns][row]) && ...)) matches_.push_back(cluster.ids[row]);
    }
  }

  std::vector<BySize> clusters_ = std::vector<BySize>(kAttributes * kBins);
  std::vector<std::uint32_t> matches_;
};

}  // namespace

std::unique_ptr<Matcher> make_clusters(std::span<const Ranges> filters,
                                       std::span<const Values> events) {
  return std::make_unique<Clusters>(filters, events);
}

}  // namespace bench::filters
