// iceoryx, carrying what latchbus carries. Each call starts and stops a daemon.
#pragma once

#include <cstdint>

#include "support/rows.hpp"

namespace bench {

enum class IceoryxRow : std::uint8_t { small, loans, filled, one_way };

Figures measure_iceoryx(IceoryxRow row);

}  // namespace bench
