// Draws the drift row for the manual.
#pragma once

#include <filesystem>
#include <span>

namespace bench::filters {

/// Rates are in events a second.
struct DriftPoint {
  double seconds_since_change;
  double adaptive_rate;
  double frozen_rate;
};

/// Writes an SVG file. The points are in order of time.
void write_drift_chart(std::span<const DriftPoint> points, const std::filesystem::path& path);

}  // namespace bench::filters
