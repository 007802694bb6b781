#include "plot.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace demo {
namespace {

constexpr int kColumns = 70;
constexpr int kRows = 12;

/// Which of `cells` a value falls in, on a scale from zero to `top`.
std::size_t cell_of(double value, double top, int cells) {
  return std::lround(std::clamp(value / top, 0.0, 1.0) * (cells - 1));
}

}  // namespace

void print_plot(std::span<const Point> points, double marked_from, double marked_to) {
  const double end = points.back().seconds;
  const double top = std::max(1.1, std::ranges::max(points, {}, &Point::value).value);

  std::vector<std::string> rows(kRows, std::string(kColumns, ' '));
  for (const Point& point : points) {
    rows[cell_of(point.value, top, kRows)][cell_of(point.seconds, end, kColumns)] = '*';
  }

  std::string marks(cell_of(marked_from, end, kColumns), ' ');
  marks.resize(cell_of(marked_to, end, kColumns) + 1, 'x');
  std::printf("        %s\n", marks.c_str());
  for (int row = kRows - 1; row >= 0; --row) {
    std::printf("  %4.2f |%s\n", top * row / (kRows - 1), rows[row].c_str());
  }
  std::printf("       +%s\n", std::string(kColumns, '-').c_str());
  std::printf("        0 s%*.1f s\n", kColumns - 5, end);
}

}  // namespace demo
