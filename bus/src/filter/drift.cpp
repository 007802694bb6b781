#include "filter/drift.hpp"

#include <algorithm>
#include <utility>

namespace latchbus::detail {
namespace {

constexpr double kDistanceThatMatters = 0.1;
/// This catches events that move to a coarsely cut region in just one attribute.
constexpr double kMoreWorkThatMatters = 1.5;
constexpr std::size_t kFewestEventsToTrust = 64;
constexpr std::size_t kMostDoublings = 5;

}  // namespace

bool DriftWatch::review(const Model& model, const EventSample& sample) {
  if (!trained_ && restless_rebuilds_ == 0) {
    ++restless_rebuilds_;
    return true;
  }
  const bool different = looks_different(model, sample);
  if (!different) restless_rebuilds_ = 0;
  // One odd sample may be a burst, or may straddle the change. The second is the one to learn from.
  if (!std::exchange(last_looked_different_, different) || !different) return false;

  // Events that never settle, as when they carry the time, must not keep a processor busy.
  const int backoff = (1 << std::min(restless_rebuilds_, kMostDoublings)) - 1;
  if (Clock::now() < rebuilt_at_ + (backoff * rebuild_took_)) return false;
  ++restless_rebuilds_;
  return true;
}

void DriftWatch::note_rebuild(const EventSample& sample, Duration took) {
  trained_ = sample.is_complete || sample.events >= kFewestEventsToTrust;
  last_looked_different_ = false;
  usual_work_ = 0;
  rebuilt_at_ = Clock::now();
  rebuild_took_ = took;
}

bool DriftWatch::looks_different(const Model& model, const EventSample& sample) {
  if (sample.events_with_work >= kFewestEventsToTrust) {
    const double work =
        static_cast<double>(sample.work) / static_cast<double>(sample.events_with_work);
    if (usual_work_ == 0) usual_work_ = work;
    if (work > kMoreWorkThatMatters * usual_work_) return true;
  }
  return model.distance_to(sample) > kDistanceThatMatters;
}

}  // namespace latchbus::detail
