// Judges from samples whether a forest's events have changed enough to build another.
#pragma once

#include <cstddef>

#include <latchbus/types.hpp>

#include "filter/model.hpp"
#include "filter/sampler.hpp"

namespace latchbus::detail {

class DriftWatch {
 public:
  /// Whether to rebuild. Each sample is shown once.
  bool review(const Model& model, const EventSample& sample);
  /// Tells it of every rebuild, whatever the cause.
  void note_rebuild(const EventSample& sample, Duration took);

 private:
  bool looks_different(const Model& model, const EventSample& sample);

  bool trained_ = false;
  bool last_looked_different_ = false;
  double usual_work_ = 0;
  Clock::time_point rebuilt_at_{};
  Duration rebuild_took_{};
  /// Rebuilds for drift since the events last looked settled.
  std::size_t restless_rebuilds_ = 0;
};

}  // namespace latchbus::detail
