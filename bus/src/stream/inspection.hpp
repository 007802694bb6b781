// The store's part in `Bus::check`.
#pragma once

#include <latchbus/stats.hpp>

#include "context/context.hpp"

namespace latchbus::detail {

/// Reads every record that is kept and opens every durable, and adds what is wrong to the report.
void inspect_store(Context& bus, CheckReport& report);

}  // namespace latchbus::detail
