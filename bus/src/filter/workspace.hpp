// What matching needs for one event. The event keeps it, so that a match allocates nothing and
// shares nothing with other threads.
#pragma once

#include <cstdint>
#include <vector>

#include <latchbus/types.hpp>

#include "filter/point.hpp"

namespace latchbus::detail {

/// How an event's slots correspond to the attribute numbers of the index that last matched it.
struct Binding {
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  std::uint64_t index_serial = 0;
  std::uint64_t names_version = 0;
  std::vector<std::uint32_t> slot_by_number;
  std::vector<std::uint32_t> number_by_slot;
};

struct Workspace {
  Binding binding;
  std::vector<PointView> values;       ///< By attribute number.
  std::vector<std::uint16_t> present;  ///< The numbers whose values are not absent.
  std::vector<FilterId> matches;

  std::vector<std::uint32_t> lone_filter_slots;  ///< For `Filter::matches`.
};

}  // namespace latchbus::detail
