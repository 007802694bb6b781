// The messages that put, get and del share.
#pragma once

#include <string>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

std::string no_value(const std::string& key);
/// Why a write with a condition was not made.
std::string unmet_condition(const Bus& bus, const std::string& key, Seq expected,
                            const std::string& condition = "--if-seq");

}  // namespace latchbus::tools::cli
