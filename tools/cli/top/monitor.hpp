// The live form of `top`.
#pragma once

#include <latchbus/bus.hpp>

#include "top/options.hpp"

namespace latchbus::tools::cli {

/// Takes over the terminal until the user quits.
void monitor(const Bus& bus, const TopOptions& options);

}  // namespace latchbus::tools::cli
