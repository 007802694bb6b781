// Services as `Bus::stats` and `Bus::check` see them. Neither follows a link unchecked.
#pragma once

#include <string>
#include <vector>

#include <latchbus/stats.hpp>

#include "context/context.hpp"

namespace latchbus::detail {

/// Those that have a server or a client, sorted by name. It takes no lock.
std::vector<ServiceStats> measure_services(Context& bus);

/// Under the set-up lock, and after a clean-up: one line for each broken invariant.
std::vector<std::string> find_service_faults(Context& bus);

}  // namespace latchbus::detail
