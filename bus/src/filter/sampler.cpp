#include "filter/sampler.hpp"

#include <algorithm>
#include <utility>

#include "base/hash.hpp"

namespace latchbus::detail {
namespace {

/// Gaps are random, lest they fall in step with the events, and average half of this.
constexpr std::uint64_t kLongestGap = 16;
constexpr std::size_t kLongestTail = 122;
constexpr std::size_t kTailBytesForEachValue = 8;

}  // namespace

void Sampler::restart_for(std::size_t filters) {
  const std::size_t values = std::clamp<std::size_t>(filters, 4096, 65536);
  const std::lock_guard lock(mutex_);
  for (EventSample* const sample : {&filling_, &complete_}) {
    sample->values.reserve(values);
    sample->tails.reserve(values * kTailBytesForEachValue);
    sample->work = 0;
    sample->events_with_work = 0;
  }
  wanted_events_ = std::clamp<std::size_t>(filters / 16, 256, 8192);
}

EventSample Sampler::latest() const {
  const std::lock_guard lock(mutex_);
  return complete_.events != 0 ? complete_ : filling_;
}

std::size_t Sampler::bytes() const {
  const std::lock_guard lock(mutex_);
  return filling_.bytes() + complete_.bytes();
}

bool Sampler::take(Workspace& event, std::size_t work) noexcept {
  // The first sample is wanted soon, so it takes every event.
  event.events_until_sample = completed_ == 0 ? 0 : (scramble(++event.samples) >> 32) % kLongestGap;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || wanted_events_ == 0) return false;

  bool full = ++filling_.events >= wanted_events_;
  filling_.work += work;
  ++filling_.events_with_work;
  for (const AttributeNumber attribute : event.present) {
    const PointView& value = event.values[attribute];
    const std::string_view tail = value.tail.substr(0, kLongestTail);
    if (filling_.values.size() == filling_.values.capacity() ||
        filling_.tails.size() + tail.size() > filling_.tails.capacity()) {
      full = true;
      break;
    }
    filling_.values.push_back({value.key, static_cast<std::uint32_t>(filling_.tails.size()),
                               static_cast<std::uint16_t>(tail.size()), attribute});
    if (!tail.empty()) filling_.tails += tail;
  }
  if (!full) return false;

  std::swap(filling_, complete_);
  complete_.is_complete = true;
  filling_.is_complete = false;
  filling_.values.clear();
  filling_.tails.clear();
  filling_.events = filling_.work = filling_.events_with_work = 0;
  ++completed_;
  return true;
}

}  // namespace latchbus::detail
