// Appending to a log with no key to commit.
#pragma once

#include "publish/appending.hpp"

namespace latchbus::detail {

/// Appends one record, and wakes the log's consumers. Its times are now.
Offset append_alone(Context& bus, const Log& log, Record record);

}  // namespace latchbus::detail
