// Seeded filters and events over 32 integer attributes. docs/performance.md describes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace bench::filters {

inline constexpr std::size_t kFilters = 500'000;
inline constexpr std::size_t kAttributes = 32;
inline constexpr std::size_t kMostRanges = 7;
inline constexpr std::int32_t kValues = 1 << 20;
inline constexpr std::int32_t kAbsent = -1;

struct Workload {
  const char* name;
  bool zipf;
  double share;  ///< Of the space, that each filter covers.
  std::size_t attributes_in_event;
};

inline constexpr Workload kUniform = {"uniform", false, 1e-4, kAttributes};
inline constexpr Workload kSparse = {"zipf_sparse", true, 1e-4, 8};
inline constexpr std::array kWorkloads = {kUniform,
                                          Workload{"uniform_broad", false, 4e-3, kAttributes},
                                          Workload{"zipf", true, 1e-5, kAttributes},
                                          Workload{"zipf_broad", true, 4e-3, kAttributes}, kSparse};

/// Both ends are included.
struct Range {
  std::uint32_t attribute;
  std::int32_t low;
  std::int32_t high;

  [[nodiscard]] bool holds(std::int32_t value) const {
    return static_cast<std::uint32_t>(value - low) <= static_cast<std::uint32_t>(high - low);
  }
};

using Ranges = std::vector<Range>;

struct Values {
  std::array<std::int32_t, kAttributes> by_attribute;
  std::uint32_t present;  ///< A bit for each attribute.
};

std::string name_of(std::size_t attribute);
std::string text_of(const Ranges& filter);

/// The second phase makes the rare attributes popular, and shuffles the popular values anew.
enum class Phase : std::uint8_t { first, second };

class Generator {
 public:
  explicit Generator(const Workload& workload, Phase phase = Phase::first);

  std::vector<Ranges> filters(std::size_t count);
  std::vector<Values> events(std::size_t count);

 private:
  static constexpr std::int32_t kBins = 1024;

  std::vector<std::uint32_t> draw_attributes(std::size_t count);
  std::int32_t draw_value(std::uint32_t attribute);
  std::int32_t draw_below(std::int32_t end);
  Range draw_range(std::uint32_t attribute, double share);

  Workload workload_;
  std::uint32_t rotation_;
  std::mt19937_64 random_;
  std::discrete_distribution<std::uint32_t> attribute_rank_;
  std::discrete_distribution<std::size_t> bin_rank_;
  std::array<std::vector<std::int32_t>, kAttributes> bins_by_rank_;
};

}  // namespace bench::filters
