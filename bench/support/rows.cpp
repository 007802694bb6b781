#include "support/rows.hpp"

#include <benchmark/benchmark.h>

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench_timing/process.hpp"
#include "bench_timing/statistics.hpp"

namespace bench {

void Figures::add_by_placement(const std::string& name, const Samples& by_round,
                               const Timings& timings) {
  named[name] = median(by_round);
  for (const Placement placement : timings.placements_seen()) {
    named[name + "_" + name_of(placement)] = timings.median_in(placement, by_round);
  }
}

void Rows::add(const std::string& name, const Measure& measure) {
  register_row(name, measure, false);
}

void Rows::add_repeated(const std::string& name, const Measure& measure) {
  register_row(name, measure, true);
}

void Rows::register_row(const std::string& name, const Measure& measure, bool repeated) {
  constexpr int kRepetitions = 7;
  const auto run = [this, name, measure](benchmark::State& state) {
    auto& kept = figures_by_row_[name];
    while (state.KeepRunning()) {
      try {
        const Figures figures = measure();
        state.SetIterationTime(figures.time_ns / 1e9);
        state.counters.insert(figures.named.begin(), figures.named.end());
        kept.insert(figures.named.begin(), figures.named.end());
        state.SetLabel(figures.remark);
        if (figures.plot) plots_.insert_or_assign(figures.plot->name, *figures.plot);
      } catch (const OnlyOneCpu& reason) {
        state.SkipWithError(Skipped(reason.what()).what());
      } catch (const Skipped& reason) {
        state.SkipWithError(reason.what());
      } catch (const std::exception& error) {
        any_failed_ = true;
        state.SkipWithError(error.what());
      }
    }
  };
  auto* const row = benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(1)->UseManualTime();
  if (repeated) row->Repetitions(kRepetitions);
}

bool Rows::was_selected(const std::string& row) const { return figures_by_row_.contains(row); }

std::optional<double> Rows::figure(const std::string& row, const std::string& name) const {
  if (!was_selected(row)) return std::nullopt;
  std::vector<double> repetitions;
  for (const auto& [kept_name, value] : figures_by_row_.at(row)) {
    if (kept_name == name) repetitions.push_back(value);
  }
  if (repetitions.empty()) return std::nullopt;
  return median(repetitions);
}

}  // namespace bench
