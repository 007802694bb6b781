// Rows that round_trip.py measures. It writes a figure a line, as "NAME NUMBER".
#include "python/rows.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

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

  std::ifstream lines(results);
  Figures figures;
  for (std::string name; lines >> name;) {
    if (name == "skipped") {
      std::getline(lines >> std::ws, name);
      throw Skipped(name);
    }
    lines >> figures.named[name];
  }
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
