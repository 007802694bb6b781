// Schemas between C and C++.
#pragma once

#include "call.hpp"

namespace latchbus::c {

/// Checked by `validate_schema`.
Schema schema_from(const latchbus_schema* schema);

/// Throws `Errc::type_mismatch` unless the value is of that type, or is bytes of its size.
void require_type(const Value& value, const detail::TypeInfo& wanted);

}  // namespace latchbus::c
