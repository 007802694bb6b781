// Measures latchbus beside its peers, then sets the figures against the project's targets.
// A missed target never fails the run. A wrong answer does.
#include <benchmark/benchmark.h>

#include <cstddef>
#include <exception>
#include <filesystem>
#include <iostream>
#include <span>
#include <string_view>

#include "filters/rows.hpp"
#include "keys/rows.hpp"
#include "mqtt/rows.hpp"
#include "python/rows.hpp"
#include "round_trip/rows.hpp"
#include "streams/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"
#include "targets.hpp"
#include "ways/chart.hpp"
#include "ways/ways.hpp"

namespace bench {
namespace {

constexpr std::string_view kChartOption = "--chart=";
constexpr std::string_view kDriftChartOption = "--drift-chart=";

int run(std::span<char*> arguments) {
  std::filesystem::path chart;
  std::filesystem::path drift_chart;
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(kChartOption)) {
      chart = argument.substr(kChartOption.size());
    } else if (argument.starts_with(kDriftChartOption)) {
      drift_chart = argument.substr(kDriftChartOption.size());
    } else {
      std::cerr << "unknown option '" << argument
                << "': try --chart=FILE or --drift-chart=FILE, or see --help\n";
      return 2;
    }
  }

  const Janitor janitor;
  Rows rows;
  add_latchbus_round_trips(rows);
  add_iceoryx_round_trips(rows);
  add_socket_round_trips(rows);
  add_python_rows(rows);
  add_watch_set_row(rows);
  add_changed_row(rows);
  add_get_row(rows);
  add_memory_rows(rows);
  add_ways_rows(rows);
  add_mqtt_rows(rows);
  add_filter_workload_rows(rows);
  add_filter_change_rows(rows, drift_chart);
  add_stream_rows(rows);

  if (benchmark::RunSpecifiedBenchmarks() == 0) return 2;
  benchmark::Shutdown();
  print_targets(rows, std::cout);
  if (!chart.empty()) write_ways_chart(rows, chart);
  return rows.any_failed() ? 1 : 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv);
    return bench::run(std::span(argv, static_cast<std::size_t>(argc)).subspan(1));
  } catch (const std::exception& error) {
    std::cerr << "latchbus_benchmarks: " << error.what() << '\n';
    return 2;
  }
}
