// Draws the manual's plots as SVG.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace bench {

/// Such as "2.5" or "100,000".
std::string number_text(double number);
/// Such as "100 ns" or "1 ms".
std::string duration_text(double nanoseconds);

enum class Scale : std::uint8_t { linear, logarithmic };

struct Axis {
  std::string label{};
  Scale scale = Scale::linear;
  std::function<std::string(double)> text = number_text;
  /// Rising, from one end of the axis to the other. By default they are round, and span the points.
  std::vector<double> ticks{};
};

struct Point {
  double x;
  double y;
};

struct Series {
  std::string label;
  std::vector<Point> points{};
};

/// With `bars`, each series is one point, whose `x` is the length of its bar.
enum class Marks : std::uint8_t { lines, bars };

struct Chart {
  std::string file_name;
  std::string title;
  std::string subtitle{};
  Marks marks = Marks::lines;
  Axis across;
  Axis up;
  std::vector<Series> series;
};

void write_chart(const Chart& chart, const std::filesystem::path& directory);

}  // namespace bench
