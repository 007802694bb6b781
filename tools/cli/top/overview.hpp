// What `top` says of a bus at one moment, as lines and tables.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <latchbus/bus.hpp>

#include "top/key_sweep.hpp"
#include "top/period_sampler.hpp"
#include "top/table.hpp"

namespace latchbus::tools::cli {

class Overview {
 public:
  Overview(Bus bus, SweepResult sweep);

  [[nodiscard]] std::vector<std::string> summary(const KeyQuery& query) const;

  /// All the tables but that of keys, less the empty ones. Whoever is furthest behind comes first.
  [[nodiscard]] const std::vector<Table>& holders() const { return holders_; }

  [[nodiscard]] const SweepResult& sweep() const { return sweep_; }
  [[nodiscard]] std::size_t key_count() const { return sweep_.first.size(); }
  /// Reads the values of just these rows.
  [[nodiscard]] Table keys(std::size_t first, std::size_t count,
                           const PeriodSampler& periods) const;

 private:
  Bus bus_;
  SweepResult sweep_;
  Stats stats_;
  std::vector<Table> holders_;
};

}  // namespace latchbus::tools::cli
