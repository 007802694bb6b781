// A small plot of one numeric field, for each of the first few keys that have it.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/bus.hpp>

#include "common/schema_cache.hpp"
#include "top/table.hpp"

namespace latchbus::tools::cli {

class FieldPlot {
 public:
  static constexpr std::size_t kPoints = 40;

  /// It takes one point in each `step`.
  FieldPlot(const Bus& bus, std::string field, Duration step)
      : bus_(bus), schemas_(bus), field_(std::move(field)), step_(step) {}

  /// Plots the first of these keys that have the field. Those that it had already keep their
  /// points.
  void choose_among(const std::vector<std::string>& keys);
  /// Takes a point if it is time to, and returns when to call it again.
  Clock::time_point sample();

  [[nodiscard]] Table table() const;

 private:
  struct Series {
    std::string key;
    std::deque<std::optional<double>> points;
  };

  /// Empty unless the key has a value, with a finite number or a boolean in that field.
  std::optional<double> read(const std::string& key);

  Bus bus_;
  SchemaCache schemas_;
  std::string field_;
  Duration step_;
  std::vector<Series> series_;
  Clock::time_point next_point_;
};

}  // namespace latchbus::tools::cli
