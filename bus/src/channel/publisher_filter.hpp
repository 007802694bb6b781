// Publisher-side filters: a subscriber's few, small filters, compiled for the structs on the bus,
// so that a publisher can keep what fails them out of its queue. They only ever spare work: a value
// of a type that has none is passed on, and the subscriber tests all that it gets.
//
// The subscriber raises its `filter_generation` as its filters change, which puts every program out
// of use at once. New ones are written under the set-up lock: by the subscriber, or by whoever
// brings the bus a new type.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "channel/subscriber_table.hpp"
#include "filter/program.hpp"

namespace latchbus::detail {

struct PublisherFilter {
  Word stamp;  // The generation that it is for, and below it the type. 0 while it is written.
  FilterProgram program;
};

struct PublisherFilters {
  static constexpr std::size_t kCount = 7;
  static constexpr std::size_t kMostFilters = 16;

  std::array<PublisherFilter, kCount> each;
};
LATCHBUS_PIN_LAYOUT(PublisherFilters, 7224);

/// Whether a struct surely matches none of the subscriber's filters. The caller has the lock of one
/// of its keys.
bool fails_publisher_filter(const Segment& segment, const SubscriberBody& body, TypeId type,
                            std::span<const std::byte> bytes) noexcept;

/// A subscriber's filters, compiled with no lock for the types that the bus had then.
class CompiledFilters {
 public:
  /// For the subscriber itself.
  CompiledFilters(const SubscriberTable& subscribers, std::uint32_t subscriber,
                  std::span<const Filter> filters);

  /// Under the set-up lock. Where the bus has no room, the subscriber gets every value.
  void install(std::span<const Filter> filters) const;

 private:
  const SubscriberTable& subscribers_;
  SubscriberBody& body_;
  std::uint32_t type_count_;
  std::vector<std::pair<TypeId, FilterProgram>> programs_;
};

/// Under the set-up lock: compiles for a new type the filters of each subscriber from `next` on.
/// False if the slice ran out first.
bool compile_publisher_filters_for(const SubscriberTable& subscribers, TypeId type,
                                   std::uint32_t& next, Slice& slice);

}  // namespace latchbus::detail
