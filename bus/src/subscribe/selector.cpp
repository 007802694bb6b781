#include "subscribe/selector.hpp"

#include <algorithm>

#include "read/value_builder.hpp"
#include "subscribe/liveliness.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kMostLists = 1024;
constexpr std::size_t kLeastIndexed = 128;
/// More than publishers can run, so that they can start again when some have been removed.
constexpr std::size_t kMostKeptForPublishers = 256;

}  // namespace

Selector::Selector(Subscription& subscription)
    : subscription_(subscription),
      index_({.adaptive = subscription.bus().has_threads()}),
      content_(subscription.bus(), [this](const Schema& schema) { index_.check(schema); }) {
  if (const std::string& where = subscription.options().where; where.empty()) {
    filtered_since_ = kNever;
  } else {
    few_ids_.push_back(index_.add(few_filters_.emplace_back(where)));
  }
}

void Selector::check_patterns(std::span<const std::string> patterns) {
  std::vector<KnownType> types;
  for (const std::string& pattern : patterns) {
    for (KnownType& type : types_under(subscription_.bus(), pattern)) {
      check_against(type, [this](const Schema& schema) { index_.check(schema); });
      types.push_back(std::move(type));
    }
  }
  for (KnownType& type : types) content_.learn(std::move(type));
}

FilterId Selector::add(const Filter& filter) {
  const SchemaCheck check = [&](const Schema& schema) { filter.check(schema); };
  // Walking the keys for each of half a million filters would take too long. A type that this
  // misses is reported with its first value.
  const std::uint32_t type_count = subscription_.bus().header().type_count.load();
  if (type_count != known_type_count_ || index_.size() < PublisherFilters::kMostFilters) {
    for (const std::string& pattern : subscription_.patterns()) {
      for (KnownType& type : types_under(subscription_.bus(), pattern))
        content_.learn(std::move(type));
    }
    known_type_count_ = type_count;
  }
  content_.for_each_type([&](const KnownType& type) { check_against(type, check); });

  // Before the time is read, so that later updates have their bytes.
  subscription_.mark_filtered();
  const std::uint64_t now = now_ns();
  const FilterId id = index_.add(filter);
  additions_.push_back({now, id});
  // A program that wants no threads gets its index built here, each time that it has doubled.
  if (!subscription_.bus().has_threads() &&
      ++added_since_build_ >= std::max(kLeastIndexed, index_.size() / 2)) {
    index_.rebuild();
    added_since_build_ = 0;
  }
  filtered_since_ = std::min(filtered_since_, now);
  if (few_ids_.size() < kMostKeptForPublishers) {
    few_ids_.push_back(id);
    few_filters_.push_back(filter);
  }
  renew_publisher_filters();
  return id;
}

bool Selector::remove(FilterId id) {
  if (!index_.remove(id)) return false;
  if (const auto few = std::ranges::find(few_ids_, id); few != few_ids_.end()) {
    few_filters_.erase(few_filters_.begin() + (few - few_ids_.begin()));
    few_ids_.erase(few);
  }
  renew_publisher_filters();
  return true;
}

void Selector::start() {
  if (filtered_since_ == kNever) return;
  filtered_since_ = 0;
  additions_.clear();
  renew_publisher_filters();
}

void Selector::renew_publisher_filters() {
  // A subscriber can tell that a key is alive only if it is offered every version.
  const bool can_install = !Liveliness::is_wanted_by(subscription_.options()) &&
                           few_ids_.size() == index_.size() &&
                           index_.size() <= PublisherFilters::kMostFilters;
  to_install_.reset();
  if (!can_install && !has_publisher_filters_) return;
  subscription_.progress().body().filter_generation.fetch_add(1);
  has_publisher_filters_ = false;
  if (!can_install) return;
  const Context& bus = subscription_.bus();
  to_install_.emplace(bus.channels.subscribers, subscription_.number(), few_filters_);
  try_in_slices(bus.cache, kBriefTimeout, [this](Slice& slice) { return install(slice); });
}

bool Selector::install(Slice& slice) {
  if (!subscription_.leave_shared_queues(slice)) return false;
  has_publisher_filters_ = true;
  to_install_->install(few_filters_);
  to_install_.reset();
  return true;
}

std::shared_ptr<const FilterId> Selector::share_matches() {
  // Updates are mostly let go in the order in which they came, so only the oldest list is tried.
  next_list_ = next_list_ < lists_.size() ? next_list_ : 0;
  if (lists_.empty() || lists_[next_list_].use_count() != 1) {
    const auto place = lists_.begin() + static_cast<std::ptrdiff_t>(next_list_);
    auto fresh = std::make_shared<std::vector<FilterId>>();
    if (lists_.size() < kMostLists) {
      lists_.insert(place, std::move(fresh));
    } else {
      *place = std::move(fresh);
    }
  }
  // Copying the pointer orders us after whichever thread let go of the list last.
  const std::shared_ptr<std::vector<FilterId>> list = lists_[next_list_++];
  list->assign(matches_.begin(), matches_.end());
  return {list, list->data()};
}

bool Selector::select(Update& update, std::uint64_t time_ns) {
  if (time_ns < filtered_since_) {
    ValueBuilder::set_matches(update, {}, nullptr);
    return true;
  }
  const std::span<const FilterId> all =
      index_.match(content_.read(update.type_tag(), update.key(), update.bytes()));
  matches_.assign(all.begin(), all.end());
  if (const auto later = std::ranges::upper_bound(additions_, time_ns, {}, &Addition::time_ns);
      later != additions_.end()) {
    // By differences, since ids come round again.
    const FilterId span = additions_.back().id - later->id;
    std::erase_if(matches_, [&](FilterId id) { return id - later->id <= span; });
  }
  if (matches_.empty()) {
    // The set-up lock was busy when the filters changed.
    if (to_install_ && update.type_tag() != 0) [[unlikely]] {
      const Cache& cache = subscription_.bus().cache;
      Slice slice(cache.heap);
      // One slice for each update, but for a block that has to be prepared.
      do {
        slice.renew();
        if (const SetupScope setup(cache); setup) install(slice);
      } while (slice.lacks_block());
    }
    return false;
  }
  std::ranges::sort(matches_);
  ValueBuilder::set_matches(
      update, matches_, matches_.size() > ValueBuilder::kFewMatches ? share_matches() : nullptr);
  return true;
}

}  // namespace latchbus::detail
