#pragma once

#include <latchbus/stats.hpp>

namespace latchbus::detail {

class Attachment;

/// Adds up the heap as it stands. Subscribers' patterns are left out if the set-up lock is busy.
Stats measure(const Attachment& bus);

}  // namespace latchbus::detail
