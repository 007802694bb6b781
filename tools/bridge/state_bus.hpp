// Where bridges keep their own state: a second bus, inside the first one's directory. It survives a
// bridge's death, and goes when the first bus does.
#pragma once

#include <string>

#include <latchbus/bus.hpp>

namespace latchbus::bridge {

/// `kind` names the bridge and the version of what it keeps. Bridges of one kind share a state bus.
Bus open_state_bus(const Bus& bus, const std::string& kind);

}  // namespace latchbus::bridge
