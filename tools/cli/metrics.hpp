// A bus's figures in Prometheus's text format.
#pragma once

#include <string>
#include <vector>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

std::string prometheus_metrics(const Bus& bus, const Stats& stats,
                               const std::vector<StreamInfo>& streams);

}  // namespace latchbus::tools::cli
