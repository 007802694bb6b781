// top: a live view on a terminal, and otherwise one plain report.
#include <unistd.h>

#include <clocale>
#include <limits>
#include <thread>

#include "commands.hpp"
#include "common/quantities.hpp"
#include "top/monitor.hpp"
#include "top/overview.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

SweepResult measure_once(const Bus& bus, const TopOptions& options) {
  KeySweep sweep(bus, options.interval);
  const Clock::time_point start = Clock::now();
  sweep.begin(options.query);
  sweep.advance(kForever);
  std::this_thread::sleep_for(options.interval - (Clock::now() - start));
  sweep.begin(options.query);
  return *sweep.advance(kForever);
}

void print_json(const Bus& bus, const SweepResult& result, Output& output) {
  ValueFormat format(bus);
  for (const KeyRate& row : result.first) {
    if (const std::optional<Value> value = bus.get(row.key)) {
      output.line(format.json(*value)
                      .json("rate", row.rate ? std::to_string(*row.rate) : "null")
                      .json("age", seconds_text(value->age()))
                      .str());
    }
  }
}

void print_report(const Overview& overview, const KeyQuery& query, Output& output) {
  for (const std::string& line : overview.summary(query)) output.line(line);
  std::vector<Table> tables = overview.holders();
  tables.push_back(overview.keys(0, overview.key_count()));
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
  std::setlocale(LC_CTYPE, "");  // For the widths of characters.
  const Bus bus = request.open_bus();
  if (request.json) {
    print_json(bus, measure_once(bus, options), output);
  } else if (options.once || !output.is_terminal() || isatty(STDIN_FILENO) == 0) {
    print_report(Overview(bus, measure_once(bus, options)), options.query, output);
  } else {
    monitor(bus, options);
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
