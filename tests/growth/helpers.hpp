#pragma once

#include <string>
#include <vector>

#include "field/bus_image.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

/// So that all the work that a test counts is its own.
inline const BusOptions kNoHousekeeping{.capacity_bytes = 256 * kMiB, .housekeeping_thread = false};

inline std::string numbered(std::size_t number, const std::string& prefix = "k/") {
  return prefix + std::to_string(number);
}

inline void put_keys(Bus& bus, std::size_t count, const std::string& value = "x") {
  for (std::size_t number = 0; number < count; ++number) bus.put(numbered(number), value);
}

inline BusImage image_of(const ScratchBus& bus) {
  return BusImage(bus.options().directory / (std::string("latchbus.") + ScratchBus::kName));
}

}  // namespace latchbus::test
