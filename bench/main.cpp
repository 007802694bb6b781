// Measures latchbus beside its peers, then sets the figures against the project's targets.
// A missed target never fails the run. A wrong answer does.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <optional>
#include <string>

#include "filters/rows.hpp"
#include "growth/rows.hpp"
#include "keys/rows.hpp"
#include "mqtt/rows.hpp"
#include "publish/rows.hpp"
#include "push/rows.hpp"
#include "python/rows.hpp"
#include "reader/rows.hpp"
#include "real_time/rows.hpp"
#include "recording/rows.hpp"
#include "room/rows.hpp"
#include "round_trip/rows.hpp"
#include "streams/rows.hpp"
#include "support/rows.hpp"
#include "support/scratch.hpp"
#include "targets.hpp"
#include "transactions/rows.hpp"
#include "ways/ways.hpp"

namespace bench {
namespace {

/// bench/run names the file, and then has plots.py draw what is in it.
void save_plot_data(const Rows& rows) {
  const char* const path = std::getenv("LATCHBUS_BENCH_PLOT_DATA");
  if (path == nullptr) return;
  std::map<std::string, Plot> plots = rows.plots();
  if (const std::optional<Plot> ways = ways_plot(rows)) plots.emplace(ways->name, *ways);
  write_plots(plots, path);
}

int run() {
  const Janitor janitor;
  // Or each bus with a store would leave a file in the home directory.
  const Scratch state_home;
  ::setenv("XDG_STATE_HOME", state_home.path().c_str(), 1);
  Rows rows;
  add_latchbus_round_trips(rows);
  add_array_round_trips(rows);
  add_peer_round_trips(rows);
  add_call_rows(rows);
  add_sleeping_rows(rows);
  add_push_rows(rows);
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
  add_transaction_rows(rows);
  add_memory_rows(rows);
  add_growth_rows(rows);
  add_ways_rows(rows);
  add_mqtt_rows(rows);
  add_recording_rows(rows);
  add_filter_workload_rows(rows);
  add_filter_change_rows(rows);
  add_stream_rows(rows);
  add_room_rows(rows);

  if (benchmark::RunSpecifiedBenchmarks() == 0) return 2;
  benchmark::Shutdown();
  print_targets(rows, std::cout);
  if (rows.any_failed()) return 1;
  save_plot_data(rows);
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv);
    return benchmark::ReportUnrecognizedArguments(argc, argv) ? 2 : bench::run();
  } catch (const std::exception& error) {
    std::cerr << "latchbus_benchmarks: " << error.what() << '\n';
    return 2;
  }
}
