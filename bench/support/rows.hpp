// A row is one measurement under one name, which --benchmark_filter can select.
//
// A row runs its own interleaved trials, since a ratio means something only between neighbours in
// time. So Google Benchmark calls it once a repetition, and its CPU and Iterations columns say
// nothing.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "bench_timing/require.hpp"
#include "bench_timing/timings.hpp"
#include "support/plot.hpp"

namespace bench {

using namespace latchbus::timing;

struct Figures {
  double time_ns = 0;  ///< The row's main time, for the Time column.
  std::map<std::string, double> named;
  std::string remark{};  ///< Such as which peer was left out.
  std::optional<Plot> plot{};

  /// Adds the median of a figure that each round has, and under names such as `name_near` the
  /// median over the rounds of each placement.
  void add_by_placement(const std::string& name, const Samples& by_round, const Timings& timings);
};

/// Thrown by a row that cannot run on this machine. Any other exception fails the run.
class Skipped : public std::runtime_error {
 public:
  explicit Skipped(const std::string& reason) : std::runtime_error("skipped: " + reason) {}
};

class Rows {
 public:
  using Measure = std::function<Figures()>;

  void add(const std::string& name, const Measure& measure);
  /// For a row whose figures depend on where the host has put the processors, or on its disk.
  /// bench/run scatters the repetitions through the run, so that they see more than one state.
  void add_repeated(const std::string& name, const Measure& measure);

  [[nodiscard]] bool was_selected(const std::string& row) const;
  /// The median over the row's repetitions. Empty unless it ran to its end.
  [[nodiscard]] std::optional<double> figure(const std::string& row, const std::string& name) const;
  [[nodiscard]] bool any_failed() const { return any_failed_; }
  /// By name.
  [[nodiscard]] const std::map<std::string, Plot>& plots() const { return plots_; }

 private:
  void register_row(const std::string& name, const Measure& measure, bool repeated);

  std::map<std::string, std::multimap<std::string, double>> figures_by_row_;
  std::map<std::string, Plot> plots_;
  bool any_failed_ = false;
};

}  // namespace bench
