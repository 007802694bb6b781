// top: a live view on a terminal, and otherwise one plain report.
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <limits>
#include <ranges>
#include <thread>

#include "commands.hpp"
#include "common/quantities.hpp"
#include "top/monitor.hpp"
#include "top/overview.hpp"
#include "top/plot.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

/// What one interval has shown.
class Measurement {
 public:
  Measurement(const Bus& bus, const TopOptions& options)
      : periods(bus), options_(options), sweep_(bus, options.interval) {
    if (!options.plotted_field.empty())
      plot.emplace(bus, options.plotted_field, options.interval / FieldPlot::kPoints);
    sweep();
    follow_keys_for_an_interval();
    sweep();
    // The first sweep could not know which keys would turn out to be the fastest.
    const auto is_unmeasured = [this](const KeyRate& row) {
      return row.rate > 0 && !periods.follows(row.key);
    };
    if (std::ranges::any_of(result.first | std::views::take(kMostFollowed), is_unmeasured))
      follow_keys_for_an_interval();
  }

  SweepResult result;
  PeriodSampler periods;
  std::optional<FieldPlot> plot;

 private:
  static constexpr std::size_t kMostFollowed = 100;

  void sweep() {
    sweep_.begin(options_.query);
    result = *sweep_.advance(kForever);
  }

  void follow_keys_for_an_interval() {
    periods.follow(result.names(0, kMostFollowed));
    if (plot) plot->choose_among(result.names(0, result.first.size()));
    // From now, since a sweep can take longer than an interval, and the next would learn nothing.
    const Clock::time_point end = Clock::now() + options_.interval;
    while (Clock::now() < end)
      std::this_thread::sleep_until(std::min({end, periods.sample(), plot ? plot->sample() : end}));
  }

  const TopOptions& options_;
  KeySweep sweep_;
};

void print_json(const Bus& bus, const Measurement& measured, Output& output) {
  ValueFormat format(bus);
  for (const KeyRate& row : measured.result.first) {
    const std::optional<Duration> jitter = measured.periods.jitter(row.key);
    if (const std::optional<Value> value = bus.get(row.key)) {
      output.line(format.json(*value)
                      .json("rate", row.rate ? std::to_string(*row.rate) : "null")
                      .json("age", seconds_text(value->age()))
                      .json("jitter", jitter ? seconds_text(*jitter) : "null")
                      .str());
    }
  }
}

void print_report(const Bus& bus, const Measurement& measured, const KeyQuery& query,
                  Output& output) {
  const Overview overview(bus, measured.result);
  for (const std::string& line : overview.summary(query)) output.line(line);
  std::vector<Table> tables = overview.holders();
  if (measured.plot) tables.push_back(measured.plot->table());
  tables.push_back(overview.keys(0, overview.key_count(), measured.periods));
  for (const Table& table : tables) {
    output.line("");
    for (const std::string& line : lines_of(table, std::numeric_limits<std::size_t>::max())) {
      output.line(line);
    }
  }
}

}  // namespace

Status run_top(const Request& request, Output& output) {
  const TopOptions& options = request.top_options;
  validate_pattern(options.query.pattern);
  if (request.json && !options.plotted_field.empty())
    throw std::invalid_argument("give --plot or --json, not both");
  std::setlocale(LC_CTYPE, "");  // For the widths of characters.
  const Bus bus = request.open_bus();
  if (request.json) {
    print_json(bus, Measurement(bus, options), output);
  } else if (options.once || !output.is_terminal() || isatty(STDIN_FILENO) == 0) {
    print_report(bus, Measurement(bus, options), options.query, output);
  } else {
    monitor(bus, options);
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
