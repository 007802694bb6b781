// The messages that put, get and del share.
#pragma once

#include <string>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

std::string no_value(const std::string& key);
/// Why a write with `--if-seq` was not made.
std::string unmet_condition(const Bus& bus, const std::string& key, Seq expected);

}  // namespace latchbus::tools::cli
