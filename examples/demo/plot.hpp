// A plot in text.
#pragma once

#include <span>

namespace demo {

struct Point {
  double seconds;
  double value;
};

/// Plots points, which are in order of time and not empty, from zero up. The time between
/// `marked_from` and `marked_to` is marked along the top.
void print_plot(std::span<const Point> points, double marked_from, double marked_to);

}  // namespace demo
