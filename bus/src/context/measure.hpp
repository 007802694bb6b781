#pragma once

#include <unordered_map>

#include <latchbus/stats.hpp>

#include "channel/backlog.hpp"

namespace latchbus::detail {

class Context;

/// Adds up the heap as it stands. Subscribers' patterns are left out if the set-up lock is busy.
Stats measure(const Context& bus);

/// What each has yet to take, from all its channels. Those that have nothing are left out.
std::unordered_map<std::uint32_t, Unread> unread_by_subscriber(const Context& bus);

}  // namespace latchbus::detail
