#include "support/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

constexpr double kWidth = 760;
constexpr double kHeight = 420;
constexpr double kMargin = 20;
constexpr double kTop = 72;
constexpr double kBottom = 364;
/// For the series' names: on the right of lines, and on the left of bars.
constexpr double kNamesWidth = 190;
constexpr std::size_t kMostMarkedPoints = 12;

struct Style {
  const char* colour;
  const char* dashes;
};

// The colours are Okabe and Ito's, which colour-blind readers tell apart.
constexpr auto kStyles = std::to_array<Style>({{"#0072b2", "none"},
                                               {"#d55e00", "8 3"},
                                               {"#009e73", "none"},
                                               {"#cc79a7", "2 3"},
                                               {"#e69f00", "8 3 2 3"},
                                               {"#555", "4 4"}});

std::vector<double> powers_of_ten(double lowest, double highest) {
  std::vector<double> ticks = {std::pow(10, std::floor(std::log10(lowest)))};
  while (ticks.size() < 2 || ticks.back() < highest) ticks.push_back(ticks.back() * 10);
  return ticks;
}

/// From zero or below, by 1, 2 or 5 times a power of ten.
std::vector<double> even_steps(double lowest, double highest) {
  lowest = std::min(lowest, 0.0);
  const double least_step = highest > lowest ? (highest - lowest) / 8 : 1;
  const double power = std::pow(10, std::floor(std::log10(least_step)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= least_step) step = factor * power;
  }
  std::vector<double> ticks = {std::floor(lowest / step) * step};
  while (ticks.size() < 2 || ticks.back() < highest) ticks.push_back(ticks.back() + step);
  return ticks;
}

/// An axis, laid between two pixels.
class Ruler {
 public:
  Ruler(const Chart& chart, const Axis& axis, double Point::* coordinate, double start, double end)
      : scale_(axis.scale), ticks_(axis.ticks), start_(start), end_(end) {
    if (!ticks_.empty()) return;
    std::vector<double> values;
    for (const Series& series : chart.series) {
      for (const Point& point : series.points) values.push_back(point.*coordinate);
    }
    const auto [lowest, highest] = std::ranges::minmax(values);
    ticks_ = scale_ == Scale::linear ? even_steps(lowest, highest) : powers_of_ten(lowest, highest);
  }

  [[nodiscard]] double pixel(double value) const {
    const double first = scaled(ticks_.front());
    return std::lerp(start_, end_, (scaled(value) - first) / (scaled(ticks_.back()) - first));
  }

  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }

 private:
  [[nodiscard]] double scaled(double value) const {
    return scale_ == Scale::linear ? value : std::log10(value);
  }

  Scale scale_;
  std::vector<double> ticks_;
  double start_;
  double end_;
};

void draw_text(std::ostream& svg, Point at, std::string_view anchor, std::string_view text,
               std::string_view attributes = "") {
  if (text.empty()) return;
  svg << "<text x='" << at.x << "' y='" << at.y << "' text-anchor='" << anchor << "'" << attributes
      << '>' << text << "</text>\n";
}

void draw_rule(std::ostream& svg, Point from, Point to, double tick) {
  svg << "<path d='M" << from.x << ' ' << from.y << 'L' << to.x << ' ' << to.y << "' stroke='"
      << (tick == 0 ? "#222" : "#ddd") << "'/>\n";
}

void draw_line(std::ostream& svg, const std::vector<Point>& points, const Style& style) {
  svg << "<polyline fill='none' stroke-width='2' stroke='" << style.colour << "' stroke-dasharray='"
      << style.dashes << "' points='";
  for (const Point point : points) svg << point.x << ',' << point.y << ' ';
  svg << "'/>\n";
}

Ruler draw_across(std::ostream& svg, const Chart& chart, double left, double right) {
  Ruler across(chart, chart.across, &Point::x, left, right);
  for (const double tick : across.ticks()) {
    draw_rule(svg, {across.pixel(tick), kTop}, {across.pixel(tick), kBottom}, tick);
    draw_text(svg, {across.pixel(tick), kBottom + 18}, "middle", chart.across.text(tick));
  }
  draw_text(svg, {(left + right) / 2, kBottom + 42}, "middle", chart.across.label);
  return across;
}

void draw_lines(std::ostream& svg, const Chart& chart) {
  constexpr double kLeft = 84;
  constexpr double kRight = kWidth - kNamesWidth;
  const Ruler across = draw_across(svg, chart, kLeft, kRight);
  const Ruler up(chart, chart.up, &Point::y, kBottom, kTop);
  for (const double tick : up.ticks()) {
    draw_rule(svg, {kLeft, up.pixel(tick)}, {kRight, up.pixel(tick)}, tick);
    draw_text(svg, {kLeft - 8, up.pixel(tick) + 4}, "end", chart.up.text(tick));
  }
  for (std::size_t index = 0; index < chart.series.size(); ++index) {
    const Style& style = kStyles.at(index);
    std::vector<Point> pixels = chart.series[index].points;
    for (Point& point : pixels) point = {across.pixel(point.x), up.pixel(point.y)};
    draw_line(svg, pixels, style);
    if (pixels.size() > kMostMarkedPoints) pixels.clear();
    for (const Point point : pixels) {
      svg << "<circle r='3' cx='" << point.x << "' cy='" << point.y << "' fill='" << style.colour
          << "'/>\n";
    }
    const double legend_y = kTop + 10 + (24 * static_cast<double>(index));
    draw_line(svg, {{kRight + 16, legend_y}, {kRight + 44, legend_y}}, style);
    draw_text(svg, {kRight + 50, legend_y + 4}, "start", chart.series[index].label);
  }
}

void draw_bars(std::ostream& svg, const Chart& chart) {
  constexpr double kLeft = kMargin + kNamesWidth;
  const Ruler across = draw_across(svg, chart, kLeft, kWidth - 60);
  const double pitch = (kBottom - kTop) / static_cast<double>(chart.series.size());
  double middle = kTop + (pitch / 2);
  for (const Series& series : chart.series) {
    const double value = series.points.at(0).x;
    svg << "<path d='M" << kLeft << ' ' << middle << 'H' << across.pixel(value) << "' stroke='"
        << kStyles[0].colour << "' stroke-width='" << pitch * 0.6 << "'/>\n";
    draw_text(svg, {kLeft - 8, middle + 4}, "end", series.label);
    draw_text(svg, {across.pixel(value) + 6, middle + 4}, "start", chart.across.text(value));
    middle += pitch;
  }
}

}  // namespace

std::string number_text(double number) {
  if (number < 999.5) {
    std::ostringstream text;
    text << std::setprecision(3) << number;
    return text.str();
  }
  std::string digits = std::to_string(std::llround(number));
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string duration_text(double nanoseconds) {
  if (nanoseconds >= 1e6) return number_text(nanoseconds / 1e6) + " ms";
  if (nanoseconds >= 1e3) return number_text(nanoseconds / 1e3) + " µs";
  return number_text(nanoseconds) + " ns";
}

void write_chart(const Chart& chart, const std::filesystem::path& directory) {
  std::ostringstream svg;
  svg << std::setprecision(4) << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kWidth
      << "' height='" << kHeight << "' viewBox='0 0 " << kWidth << ' ' << kHeight
      << "' font-family='sans-serif' font-size='13' fill='#222'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  draw_text(svg, {kMargin, 28}, "start", chart.title, " font-size='15' font-weight='bold'");
  draw_text(svg, {kMargin, 48}, "start", chart.subtitle, " fill='#555'");
  if (chart.marks == Marks::bars) {
    draw_bars(svg, chart);
  } else {
    draw_lines(svg, chart);
  }
  svg << "</svg>\n";

  const std::filesystem::path path = directory / chart.file_name;
  std::ofstream file(path);
  file << svg.view() << std::flush;
  if (!file) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace bench
