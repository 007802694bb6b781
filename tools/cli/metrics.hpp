// A bus's figures in Prometheus's text format.
#pragma once

#include <string>
#include <vector>

#include <latchbus/stats.hpp>
#include <latchbus/stream_options.hpp>

namespace latchbus::tools::cli {

std::string prometheus_metrics(const std::string& bus, const Stats& stats,
                               const std::vector<StreamInfo>& streams);

}  // namespace latchbus::tools::cli
