#pragma once

#include <latchbus/stats.hpp>

namespace latchbus::detail {

class Context;

/// Adds up the heap as it stands. Subscribers' patterns are left out if the set-up lock is busy.
Stats measure(const Context& bus);

}  // namespace latchbus::detail
