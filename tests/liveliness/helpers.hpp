#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/readable.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {

struct Reading {
  int sensor;
  int level;
};
LATCHBUS_DESCRIBE(Reading, sensor, level);

/// Such as "imu=7" for a value, or "imu stale".
inline std::string summary(const std::optional<Update>& update) {
  if (!update) return "(none)";
  const std::string key(update->key());
  switch (update->kind()) {
    case Kind::stale:
      return key + " stale";
    case Kind::writer_lost:
      return key + " lost";
    case Kind::erased:
      return key + " erased";
    default:
      return key + "=" + update->text();
  }
}

inline std::vector<std::string> summaries(Subscriber& subscriber) {
  std::vector<std::string> all;
  for (const Update& update : drain(subscriber)) all.push_back(summary(update));
  return all;
}

/// Attaches as a child must, with no thread.
inline Bus open_as(const ScratchBus& bus, const std::string& node) {
  BusOptions options = bus.options();
  options.node = node;
  options.housekeeping_thread = false;
  return Bus::open(ScratchBus::kName, options);
}

}  // namespace latchbus::test
