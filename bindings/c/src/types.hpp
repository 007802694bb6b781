// Schemas between C and C++.
#pragma once

#include "call.hpp"
#include "report.hpp"

namespace latchbus::c {

/// Checked by `validate_schema`.
Schema schema_from(const latchbus_schema* schema);
/// With all its details.
latchbus_schema schema_for(Report& report, const Schema& schema);
/// A report.
const latchbus_schema* schema_for(const Schema& schema);

}  // namespace latchbus::c
