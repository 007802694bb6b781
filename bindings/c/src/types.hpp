// Schemas between C and C++.
#pragma once

#include "call.hpp"

namespace latchbus::c {

/// Checked by `validate_schema`.
Schema schema_from(const latchbus_schema* schema);

}  // namespace latchbus::c
