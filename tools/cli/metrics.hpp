// A bus's figures in Prometheus's text format.
#pragma once

#include <string>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

std::string prometheus_metrics(const Bus& bus);

}  // namespace latchbus::tools::cli
