// What lies behind a `FilterIndex`: exact predicates, a forest over them, and its upkeep.
//
// A match holds `lock_` shared, and nothing else. A change holds `changing_`, and holds `lock_`
// exclusively while it writes what matches read. A rebuild holds `rebuilding_`, takes `changing_`
// now and then, and never keeps a match out.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <latchbus/filter_index.hpp>

#include "base/background_thread.hpp"
#include "base/process_list.hpp"
#include "filter/attribute_names.hpp"
#include "filter/drift.hpp"
#include "filter/forest.hpp"
#include "filter/index_lock.hpp"
#include "filter/journal.hpp"
#include "filter/predicate_table.hpp"
#include "filter/sampler.hpp"

namespace latchbus::detail {

class IndexState {
 public:
  explicit IndexState(const FilterIndexOptions& options);

  FilterId add(const ParsedFilter& filter);
  bool remove(FilterId id);
  std::span<const FilterId> match(EventState& event);
  void check(const Schema& schema);
  void rebuild();
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  FilterIndexStats stats();

  /// Comes before the destructor, and returns whether that may run. It may not in a child that was
  /// forked while another thread was in the middle of a change.
  bool shut_down() noexcept;
  void disarm_after_fork() noexcept;

 private:
  class UpkeepLock;

  [[nodiscard]] Forest* forest() const noexcept { return forests_[lock_.side()].get(); }
  void make_room_for_predicate();
  std::vector<AttributeNumber> numbers_for(const ParsedFilter& filter);
  bool plan(const Predicate& predicate);
  void insert(Predicate::Owner owner);
  Predicate::Owner erase(const Predicate& predicate, IndexLock::Exclusive& exclusive) noexcept;
  void count_change(std::size_t weight) noexcept;

  [[nodiscard]] bool has_changed_much() const noexcept { return changes_ >= changes_to_rebuild_; }
  void wake_worker() noexcept;
  Duration do_upkeep() noexcept;
  bool has_drifted();
  EventSample latest_sample();
  void build_and_replace();
  std::unique_ptr<Forest> build(const EventSample& sample);
  void catch_up_and_replace(std::unique_ptr<Forest> built);

  const bool adaptive_;
  const Scanner scanner_ = Scanner::choose();

  IndexLock lock_;
  AttributeNames names_;
  PredicateTable predicates_;
  /// By the lock's side. Null until the first rebuild, and each predicate is tested in turn.
  std::array<std::unique_ptr<Forest>, 2> forests_;
  Sampler sampler_;

  std::mutex changing_;
  Journal journal_;
  std::vector<Box> boxes_;  ///< Of the filter that is coming or going.
  std::atomic<std::size_t> size_ = 0;
  std::atomic<std::size_t> changes_ = 0;  ///< Since the last rebuild began.
  std::atomic<std::size_t> changes_to_rebuild_;

  std::mutex rebuilding_;
  DriftWatch drift_;
  std::uint64_t samples_reviewed_ = 0;
  std::atomic<bool> is_rebuilding_ = false;
  std::atomic<std::uint64_t> rebuilds_ = 0;
  ProcessList<IndexState>& indexes_ = ProcessList<IndexState>::instance();
  BackgroundThread worker_;
};

}  // namespace latchbus::detail
