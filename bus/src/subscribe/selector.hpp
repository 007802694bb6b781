// A subscriber's filters: which of them an update matches, and keeping its publisher-side filters
// in step.
#pragma once

#include <memory>
#include <vector>

#include <latchbus/filter_index.hpp>
#include <latchbus/value.hpp>

#include "channel/publisher_filter.hpp"
#include "read/content.hpp"
#include "subscribe/subscription.hpp"

namespace latchbus::detail {

class Selector {
 public:
  /// With a `where`, it has that filter, for current values too. With none, every update is taken
  /// until the first `add`.
  explicit Selector(Subscription& subscription);

  /// Throws, and changes nothing, if a filter does not suit the type of some key under them.
  void check_patterns(std::span<const std::string> patterns);
  FilterId add(const Filter& filter);
  bool remove(FilterId id);
  /// For a subscription that has just been opened, or opened again.
  void start();

  /// Whether an update that has its bytes is taken. If so, gives it the filters that it matches.
  bool select(Update& update, std::uint64_t time_ns);
  void repeat_report() noexcept { content_.repeat_report(); }
  /// No update that is older than the filters is left.
  void note_drained() noexcept { additions_.clear(); }

 private:
  struct Addition {
    std::uint64_t time_ns;
    FilterId id;
  };

  void renew_publisher_filters();
  /// Under the set-up lock: a slice of the work. Returns whether publishers now have the filters.
  bool install(Slice& slice);
  /// A copy of `matches_` for an update to keep.
  std::shared_ptr<const FilterId> share_matches();

  Subscription& subscription_;
  FilterIndex index_;
  std::size_t added_since_build_ = 0;
  ContentReader content_;
  std::uint32_t known_type_count_ = 0;  // The bus's, when the keys were last looked at.

  // A filter applies from the moment it is added, however far behind the subscriber is.
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};
  std::uint64_t filtered_since_ = 0;
  std::vector<Addition> additions_;

  // If these are all the filters, and few enough, publishers can run them.
  std::vector<FilterId> few_ids_;
  std::vector<Filter> few_filters_;
  bool has_publisher_filters_ = false;
  std::optional<CompiledFilters> to_install_;

  std::vector<FilterId> matches_;
  std::vector<std::shared_ptr<std::vector<FilterId>>> lists_;  // Shared with updates, and reused.
  std::size_t next_list_ = 0;
};

}  // namespace latchbus::detail
