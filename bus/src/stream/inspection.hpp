// The store's part in `Bus::check`.
#pragma once

#include <latchbus/stats.hpp>

#include "attachment.hpp"

namespace latchbus::detail {

/// Reads every record that is kept and opens every durable, and adds what is wrong to the report.
void inspect_store(Attachment& bus, CheckReport& report);

}  // namespace latchbus::detail
