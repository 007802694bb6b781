// Measures latchbus beside its peers, then sets the figures against the project's targets.
// A missed target never fails the run. A wrong answer does.
#include <benchmark/benchmark.h>

#include <cstddef>
#include <exception>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "filters/rows.hpp"
#include "keys/rows.hpp"
#include "mqtt/rows.hpp"
#include "publish/rows.hpp"
#include "python/rows.hpp"
#include "reader/rows.hpp"
#include "real_time/rows.hpp"
#include "round_trip/rows.hpp"
#include "streams/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"
#include "targets.hpp"
#include "ways/ways.hpp"

namespace bench {
namespace {

constexpr std::string_view kPlotsOption = "--plots=";

/// Draws each plot whose rows were measured, and returns whether there was one.
bool draw_plots(const Rows& rows, const std::filesystem::path& directory) {
  std::map<std::string, Chart> charts = rows.charts();
  if (const std::optional<Chart> ways = ways_chart(rows)) charts.emplace(ways->file_name, *ways);
  for (const auto& [file_name, chart] : charts) {
    write_chart(chart, directory);
    std::cerr << "Drew " << (directory / file_name).string() << '\n';
  }
  return !charts.empty();
}

int run(std::span<char*> arguments) {
  std::optional<std::filesystem::path> plots;
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with(kPlotsOption)) {
      std::cerr << "unknown option '" << argument << "': try --plots=DIR, or see --help\n";
      return 2;
    }
    plots = argument.substr(kPlotsOption.size());
    if (!std::filesystem::is_directory(*plots)) {
      std::cerr << "--plots: " << *plots << " is not a directory\n";
      return 2;
    }
  }

  const Janitor janitor;
  Rows rows;
  add_latchbus_round_trips(rows);
  add_peer_round_trips(rows);
  add_sleeping_rows(rows);
  add_throughput_rows(rows);
  add_reader_rows(rows);
  add_neighbour_rows(rows);
  add_fan_rows(rows);
  add_sleeper_rows(rows);
  add_random_publish_row(rows);
  add_real_time_rows(rows);
  add_python_rows(rows);
  add_watch_set_row(rows);
  add_changed_row(rows);
  add_get_row(rows);
  add_memory_rows(rows);
  add_ways_rows(rows);
  add_mqtt_rows(rows);
  add_filter_workload_rows(rows);
  add_filter_change_rows(rows);
  add_stream_rows(rows);

  if (benchmark::RunSpecifiedBenchmarks() == 0) return 2;
  benchmark::Shutdown();
  print_targets(rows, std::cout);
  if (rows.any_failed()) return 1;
  if (plots && !draw_plots(rows, *plots)) {
    std::cerr << "--plots: no plot's rows were measured. They are round_trip/peers/32B, "
                 "round_trip/peers/sizes, throughput/peers, filters/drift, and all of ways/\n";
    return 2;
  }
  return 0;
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
