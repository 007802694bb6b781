// What a filter comes to: an `or` of clauses, each an `and` of terms on different attributes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "filter/point.hpp"
#include "filter/value_set.hpp"

namespace latchbus::detail {

struct ParsedTerm {
  std::uint32_t attribute = 0;  ///< A position in `ParsedFilter::names`.
  ValueSet values;              ///< In a clause, neither empty nor everything.
};

using Clause = std::vector<ParsedTerm>;

struct ParsedFilter {
  std::string text;
  std::vector<std::string> names;
  std::vector<Kinds> compared_with;  ///< For each name.
  /// None for `false`. A clause with no terms is `true`, and stands alone.
  std::vector<Clause> clauses;
};

ParsedFilter parse_filter(std::string_view text);

}  // namespace latchbus::detail
