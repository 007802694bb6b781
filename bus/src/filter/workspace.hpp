// What matching needs for one event. The event keeps it, so that a match allocates nothing and
// shares nothing with other threads.
#pragma once

#include <cstdint>
#include <vector>

#include <latchbus/types.hpp>

#include "filter/id_list.hpp"
#include "filter/point.hpp"
#include "filter/row_group.hpp"
#include "filter/scale.hpp"

namespace latchbus::detail {

/// How an event's slots correspond to the attribute numbers of the index that last matched it.
struct Binding {
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  std::uint64_t index_serial = 0;
  std::uint64_t names_version = 0;
  std::vector<std::uint32_t> slot_by_number;
  std::vector<std::uint32_t> number_by_slot;
};

/// The rows of one group that an event may satisfy, a bit for each.
struct GroupHits {
  std::uint64_t certain;
  std::uint32_t ids;  ///< Their offset in the `RowGroupPool`.
  std::uint64_t doubtful;
};

struct Workspace {
  Binding binding;
  std::vector<PointView> values;       ///< By attribute number.
  std::vector<std::uint16_t> present;  ///< The numbers whose values are not absent.
  IdList matches;
  IdList doubtful;                ///< Those that a forest could neither accept nor rule out.
  std::vector<FilterId> tangled;  ///< Those of them that may be there more than once.

  std::vector<Code> codes;  ///< By attribute number, and stale for those that are absent.
  std::vector<const Link*> squares;
  std::vector<Link> walkers;
  std::vector<Link> leaves;
  std::vector<GroupHits> hits;

  std::uint64_t events_until_sample = 0;
  std::uint64_t samples = 0;

  std::vector<std::uint32_t> lone_filter_slots;  ///< For `Filter::matches`.
};

}  // namespace latchbus::detail
