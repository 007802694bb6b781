// The ways of matching that are compared. Each numbers its filters from 0, in order.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "filters/workload.hpp"

namespace bench::filters {

class Matcher {
 public:
  virtual ~Matcher() = default;

  /// In any order, and good until the next call.
  virtual std::span<const std::uint32_t> match(const Values& event) = 0;
};

/// Tests every filter in turn.
std::unique_ptr<Matcher> make_plain_loop(std::span<const Ranges> filters);
/// In the manner of Le Subscribe. It learns from `events` which ranges are selective.
std::unique_ptr<Matcher> make_clusters(std::span<const Ranges> filters,
                                       std::span<const Values> events);
/// Boost.Geometry's, bulk-loaded, in 32 dimensions.
std::unique_ptr<Matcher> make_rtree(std::span<const Ranges> filters);

}  // namespace bench::filters
