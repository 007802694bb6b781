// How far this bridge has got in each stream that it receives.
//
// A position is kept beside the stamps, and moves with the write that it stands for, whenever the
// bridge dies. A bus that has a store also gets a checkpoint there, for after a reboot.
#pragma once

#include <map>
#include <string>

#include <latchbus/bus.hpp>

#include "mqtt/streams/position.hpp"

namespace latchbus::mqtt {

class PositionStore {
 public:
  /// Streams are named `SENDER/STREAM`.
  using Positions = std::map<std::string, Position>;

  /// `state` is the state bus.
  PositionStore(Bus bus, Bus state, const std::string& bridge_id);

  /// Call before this bridge writes anything.
  Positions load();

  /// Call before writing a message's value to `key`, and `store` after. `hash` is 0 for an erase.
  void prepare(const std::string& stream, const Position& present, const Position& next,
               const std::string& key, Hash hash);
  void store(const std::string& stream, const Position& position);

  /// Returns once these positions, and all that was written up to them, would survive a power cut.
  void checkpoint(const Positions& positions);

 private:
  Bus bus_;
  Bus state_;
  std::string prefix_;
};

}  // namespace latchbus::mqtt
