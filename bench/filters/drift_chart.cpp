#include "filters/drift_chart.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "support/rows.hpp"

namespace bench::filters {
namespace {

/// The plot is 560 by 260, and its origin is at the bottom left.
constexpr double kPlotWidth = 560;
constexpr double kPlotHeight = 260;
constexpr int kRateStep = 100'000;

constexpr const char* kOpening =
    R"(<svg xmlns='http://www.w3.org/2000/svg' width='720' height='370' viewBox='-70 -315 720 370' font-family='sans-serif' font-size='13' fill='#222'>
<rect x='-70' y='-315' width='720' height='370' fill='white'/>
<text y='-287' font-size='15' font-weight='bold'>Events matched a second, through a change in what is popular</text>
<text x='280' y='42' text-anchor='middle'>Seconds since the change</text>
)";

}  // namespace

void write_drift_chart(std::span<const DriftPoint> points, const std::filesystem::path& path) {
  double top = 0;
  for (const DriftPoint& point : points)
    top = std::max({top, point.adaptive_rate, point.frozen_rate});
  top = std::ceil(top / kRateStep) * kRateStep;
  const auto first = static_cast<int>(std::floor(points.front().seconds_since_change));
  const auto last = static_cast<int>(std::ceil(points.back().seconds_since_change));
  const auto x_of = [&](double at) {
    return std::lround((at - first) / (last - first) * kPlotWidth);
  };
  const auto y_of = [&](double rate) { return std::lround(-rate / top * kPlotHeight); };

  std::ofstream svg(path);
  svg << kOpening;
  for (int second = first; second <= last; ++second) {
    svg << "<path d='M" << x_of(second) << " 0v" << -kPlotHeight << "' stroke='"
        << (second == 0 ? "#222" : "#ddd") << "'/><text x='" << x_of(second)
        << "' y='18' text-anchor='middle'>" << second << "</text>\n";
  }
  for (int rate = 0; rate <= top; rate += kRateStep) {
    svg << "<path d='M0 " << y_of(rate) << 'h' << kPlotWidth << "' stroke='#ddd'/><text x='-8' y='"
        << y_of(rate) + 4 << "' text-anchor='end'>" << rate / 1000 << (rate == 0 ? "" : ",000")
        << "</text>\n";
  }
  const auto draw = [&](double DriftPoint::* rate, const char* label, const char* colour) {
    svg << "<polyline fill='none' stroke-width='2' stroke='" << colour << "' points='";
    for (const DriftPoint& point : points) {
      svg << x_of(point.seconds_since_change) << ',' << y_of(point.*rate) << ' ';
    }
    svg << "'/>\n<text x='" << kPlotWidth + 8 << "' y='" << y_of(points.back().*rate) + 4
        << "' fill='" << colour << "'>" << label << "</text>\n";
  };
  draw(&DriftPoint::frozen_rate, "Frozen", "#d55e00");
  draw(&DriftPoint::adaptive_rate, "Adaptive", "#0072b2");
  svg << "</svg>\n";
  require(svg.flush().good(), "cannot write the drift chart");
}

}  // namespace bench::filters
