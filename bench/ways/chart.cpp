#include "ways/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <optional>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/rows.hpp"
#include "ways/ways.hpp"

namespace bench {
namespace {

constexpr double kWidth = 720;
constexpr double kHeight = 420;
constexpr double kLeft = 70;
constexpr double kRight = 690;
constexpr double kTop = 84;
constexpr double kBottom = 364;

struct Style {
  const char* label;
  const char* colour;
  const char* dashes;
};

// In the order of `kWays`. The colours are Okabe and Ito's, which colour-blind readers tell apart.
constexpr auto kStyles = std::to_array<Style>({{"Delivery::every", "#0072b2", "none"},
                                               {"Delivery::latest", "#d55e00", "8 3"},
                                               {"WatchSet", "#009e73", "none"},
                                               {"changes_since", "#cc79a7", "2 3"}});
static_assert(kStyles.size() == kWays.size());

/// Runs between two powers of ten.
class LogarithmicAxis {
 public:
  LogarithmicAxis(const std::vector<double>& values, double start_pixel, double end_pixel)
      : lowest_(static_cast<int>(std::floor(std::log10(std::ranges::min(values))))),
        highest_(static_cast<int>(std::ceil(std::log10(std::ranges::max(values))))),
        start_pixel_(start_pixel),
        end_pixel_(end_pixel) {}

  [[nodiscard]] double pixel(double value) const {
    const double fraction = (std::log10(value) - lowest_) / std::max(highest_ - lowest_, 1);
    return start_pixel_ + (fraction * (end_pixel_ - start_pixel_));
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> powers;
    for (int power = lowest_; power <= highest_; ++power) powers.push_back(std::pow(10, power));
    return powers;
  }

 private:
  int lowest_;
  int highest_;
  double start_pixel_;
  double end_pixel_;
};

std::string text_of(double number) {
  std::ostringstream text;
  text << std::setprecision(9) << number;
  return text.str();
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds >= 1e6) return text_of(nanoseconds / 1e6) + " ms";
  if (nanoseconds >= 1e3) return text_of(nanoseconds / 1e3) + " µs";
  return text_of(nanoseconds) + " ns";
}

struct Point {
  double x;
  double y;
};

void draw_text(std::ostream& svg, Point at, std::string_view anchor, std::string_view text) {
  svg << "<text x='" << at.x << "' y='" << at.y << "' text-anchor='" << anchor << "'>" << text
      << "</text>\n";
}

void draw_rule(std::ostream& svg, Point from, Point to) {
  svg << "<path d='M" << from.x << ' ' << from.y << 'L' << to.x << ' ' << to.y
      << "' stroke='#ddd'/>\n";
}

void draw_line(std::ostream& svg, const std::vector<Point>& points, const Style& style) {
  svg << "<polyline fill='none' stroke-width='2' stroke='" << style.colour << "' stroke-dasharray='"
      << style.dashes << "' points='";
  for (const Point point : points) svg << point.x << ',' << point.y << ' ';
  svg << "'/>\n";
}

void draw_series(std::ostream& svg, const std::vector<Point>& points, std::size_t way) {
  const Style& style = kStyles.at(way);
  draw_line(svg, points, style);
  for (const Point point : points) {
    svg << "<circle r='3' cx='" << point.x << "' cy='" << point.y << "' fill='" << style.colour
        << "'/>\n";
  }
  const double legend_x = kLeft + (static_cast<double>(way) * (kRight - kLeft) / kStyles.size());
  draw_line(svg, {{legend_x, kTop - 22}, {legend_x + 28, kTop - 22}}, style);
  draw_text(svg, {legend_x + 34, kTop - 18}, "start", style.label);
}

void draw_frame(std::ostream& svg, const LogarithmicAxis& across, const LogarithmicAxis& up) {
  svg << "<rect width='100%' height='100%' fill='white'/>\n";
  draw_text(svg, {kLeft, 28}, "start",
            "<tspan font-size='15' font-weight='bold'>Time for one update, publisher and consumer "
            "together</tspan>");
  draw_text(svg, {(kLeft + kRight) / 2, kBottom + 42}, "middle",
            "Updates for each read, at random over " + std::to_string(kWaysKeys) + " keys");
  for (const double tick : across.ticks()) {
    draw_rule(svg, {across.pixel(tick), kTop}, {across.pixel(tick), kBottom});
    draw_text(svg, {across.pixel(tick), kBottom + 18}, "middle", text_of(tick));
  }
  for (const double tick : up.ticks()) {
    draw_rule(svg, {kLeft, up.pixel(tick)}, {kRight, up.pixel(tick)});
    draw_text(svg, {kLeft - 8, up.pixel(tick) + 4}, "end", duration_text(tick));
  }
}

double ratio_of(Mix mix) {
  return static_cast<double>(mix.updates) / static_cast<double>(mix.reads);
}

double cost_ns(const Rows& rows, Mix mix, Way way) {
  const std::optional<double> cost = rows.figure(row_of(mix), name_of(way));
  if (!cost) throw std::runtime_error("the chart needs every ways/ row, and lacks " + row_of(mix));
  return *cost;
}

}  // namespace

void write_ways_chart(const Rows& rows, const std::filesystem::path& path) {
  std::vector<double> ratios;
  std::vector<double> costs_ns;
  for (const Mix mix : kMixes) {
    ratios.push_back(ratio_of(mix));
    for (const Way way : kWays) costs_ns.push_back(cost_ns(rows, mix, way));
  }
  const LogarithmicAxis across(ratios, kLeft, kRight);
  const LogarithmicAxis up(costs_ns, kBottom, kTop);

  std::ofstream svg(path);
  svg << std::setprecision(4) << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kWidth
      << "' height='" << kHeight << "' viewBox='0 0 " << kWidth << ' ' << kHeight
      << "' font-family='sans-serif' font-size='13' fill='#222'>\n";
  draw_frame(svg, across, up);
  for (std::size_t way = 0; way < kWays.size(); ++way) {
    std::vector<Point> points;
    points.reserve(kMixes.size());
    for (const Mix mix : kMixes) {
      points.push_back({across.pixel(ratio_of(mix)), up.pixel(cost_ns(rows, mix, kWays.at(way)))});
    }
    draw_series(svg, points, way);
  }
  svg << "</svg>\n" << std::flush;
  if (!svg) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace bench
