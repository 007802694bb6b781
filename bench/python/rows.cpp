// Rows that round_trip.py measures. It writes their figures as a JSON object.
#include "python/rows.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include <nlohmann/json.hpp>

#include "bench_timing/process.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

Figures measure_in_python(const char* row) {
  const std::string python = BENCH_PYTHON;
  if (python.empty()) throw Skipped("the Python module was not built");
  const Scratch scratch;
  const std::filesystem::path results = scratch.path() / "figures";
  Child([&] {
    ::setenv("PYTHONPATH", BENCH_PYTHONPATH, 1);
    ::execl(python.c_str(), python.c_str(), BENCH_PYTHON_SCRIPT, row, results.c_str(), nullptr);
    throw std::runtime_error("cannot run " + python);
  }).join();

  const auto written = nlohmann::json::parse(std::ifstream(results));
  if (written.contains("skipped")) throw Skipped(written.at("skipped").get<std::string>());
  Figures figures;
  written.get_to(figures.named);
  figures.time_ns = figures.named.at("time_ns");
  figures.named.erase("time_ns");
  return figures;
}

}  // namespace

void add_python_rows(Rows& rows) {
  for (const char* row : {"32B", "loans"}) {
    rows.add(std::string("python/") + row, [row] { return measure_in_python(row); });
  }
}

}  // namespace bench
