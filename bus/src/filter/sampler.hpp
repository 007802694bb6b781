// Keeps a recent sample of an index's events. Matches feed it without waiting or allocating.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "filter/point.hpp"
#include "filter/predicate.hpp"
#include "filter/workspace.hpp"

namespace latchbus::detail {

struct EventSample {
  struct Value {
    std::uint64_t key;
    std::uint32_t tail_start;
    std::uint16_t tail_size;
    AttributeNumber attribute;
  };

  [[nodiscard]] PointView point_of(const Value& value) const noexcept {
    return {value.key, {tails.data() + value.tail_start, value.tail_size}};
  }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return (values.capacity() * sizeof(Value)) + tails.capacity();
  }

  std::size_t events = 0;
  bool is_complete = false;  ///< No later one will be larger, however few its events.
  std::vector<Value> values;
  std::string tails;

  /// What the present forest spent on so many of the events, in the units of `Forest::match`.
  std::size_t work = 0;
  std::size_t events_with_work = 0;
};

class Sampler {
 public:
  /// True if this event completed a sample.
  bool offer(Workspace& event, std::size_t work) noexcept {
    return event.events_until_sample-- == 0 && take(event, work);
  }

  /// Makes room for samples that suit so many filters, and forgets the last forest's work.
  void restart_for(std::size_t filters);

  [[nodiscard]] std::uint64_t completed() const noexcept { return completed_; }
  /// The last complete sample, or failing that whatever there is.
  [[nodiscard]] EventSample latest() const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  bool take(Workspace& event, std::size_t work) noexcept;

  mutable std::mutex mutex_;
  std::size_t wanted_events_ = 0;
  EventSample filling_;
  EventSample complete_;
  std::atomic<std::uint64_t> completed_ = 0;
};

}  // namespace latchbus::detail
