// The library's way into the public classes of filter.hpp.
#pragma once

#include <latchbus/filter.hpp>

#include "filter/point.hpp"

namespace latchbus::detail {

struct FilterAccess {
  static EventState& state_of(Event& event) noexcept { return *event.state_; }
  static const ParsedFilter& parsed(const Filter& filter) noexcept { return *filter.parsed_; }

  static PointView point_of(const Scalar& scalar) noexcept {
    switch (scalar.kind_) {
      case FieldKind::boolean:
        return point_of_boolean(scalar.integer_ != 0);
      case FieldKind::signed_integer:
        return point_of_signed(static_cast<std::int64_t>(scalar.integer_));
      case FieldKind::unsigned_integer:
        return point_of_unsigned(scalar.integer_);
      case FieldKind::floating:
        return point_of_double(scalar.floating_);
      default:
        return point_of_text(scalar.text_);
    }
  }
};

}  // namespace latchbus::detail
