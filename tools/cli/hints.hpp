// Remarks for patterns that are valid, but are unlikely to be what was meant.
#pragma once

#include <string>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

/// If the pattern takes no key now, and a wildcard would have: says so on standard error.
void hint_at_wildcards(const Bus& bus, const std::string& pattern);

}  // namespace latchbus::tools::cli
