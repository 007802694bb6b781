// Changes and matches. index_upkeep.cpp has the rebuilds.
#include "filter/index_state.hpp"

#include <optional>
#include <utility>

namespace latchbus::detail {
namespace {

/// Below this, testing each filter in turn takes well under a microsecond.
constexpr std::size_t kFewestFiltersForForest = 128;
/// A filter with more boxes than this lets matches in as it goes.
constexpr std::size_t kBoxesAtOnce = 32;
/// A filter on an attribute that the forest does not know may cost every event an exact test.
constexpr std::size_t kChangesForMisfit = 64;
constexpr std::size_t kLinesForExactTest = 4;

template <class Apply>
void for_each_box(std::span<const Box> boxes, IndexLock::Exclusive& exclusive, const Apply& apply) {
  for (std::size_t number = 0; number < boxes.size(); ++number) {
    if (number != 0 && number % kBoxesAtOnce == 0) exclusive.pause();
    apply(boxes[number]);
  }
}

}  // namespace

IndexState::IndexState(const FilterIndexOptions& options)
    : adaptive_(options.adaptive),
      changes_to_rebuild_(kFewestFiltersForForest),
      // As a batch thread, it does not take the processor from whoever wakes it.
      worker_({.name = "latchbus-filter", .stack_bytes = 0, .policy = SCHED_BATCH},
              [this] { return Rest{.least = do_upkeep()}; }) {}

FilterId IndexState::add(const ParsedFilter& filter) {
  std::unique_lock lock(changing_);
  make_room_for_predicate();
  journal_.make_room();
  const FilterId id = predicates_.next_id();
  Predicate::Owner owner = Predicate::make(id, filter, numbers_for(filter));
  const Predicate& predicate = *owner;
  const bool fits = plan(predicate);
  insert(std::move(owner));
  names_.retain(predicate);
  journal_.note(predicates_.slot_of(id), {&predicate, nullptr});
  count_change(fits ? 1 : kChangesForMisfit);
  lock.unlock();
  if (has_changed_much()) wake_worker();
  return id;
}

bool IndexState::remove(FilterId id) {
  std::unique_lock lock(changing_);
  const Predicate* const predicate = predicates_.find(id);
  if (predicate == nullptr) return false;
  journal_.make_room();
  plan(*predicate);
  Predicate::Owner owner;
  {
    IndexLock::Exclusive exclusive(lock_);
    owner = erase(*predicate, exclusive);
  }
  names_.release(*predicate);
  journal_.note(predicates_.slot_of(id), {predicate, std::move(owner)});
  count_change(1);
  lock.unlock();
  if (has_changed_much()) wake_worker();
  return true;
}

void IndexState::make_room_for_predicate() {
  if (!predicates_.is_crowded()) return;
  PredicateTable::Slots slots = predicates_.doubled();
  journal_.note_table_grew();
  const IndexLock::Exclusive exclusive(lock_);
  predicates_.exchange(slots);
}

std::vector<AttributeNumber> IndexState::numbers_for(const ParsedFilter& filter) {
  std::optional<IndexLock::Exclusive> exclusive;
  if (!names_.knows_all_of(filter)) exclusive.emplace(lock_);
  return names_.numbers_for(filter);
}

bool IndexState::plan(const Predicate& predicate) {
  return forest() == nullptr || forest()->plan(predicate, boxes_);
}

// A row may lead a match to its predicate, so the predicate comes first and goes last.
void IndexState::insert(Predicate::Owner owner) {
  const Predicate& predicate = *owner;
  IndexLock::Exclusive exclusive(lock_);
  predicates_.insert(std::move(owner));
  try {
    for_each_box(boxes_, exclusive, [&](const Box& box) { forest()->insert(box); });
  } catch (...) {
    erase(predicate, exclusive);
    throw;
  }
}

Predicate::Owner IndexState::erase(const Predicate& predicate,
                                   IndexLock::Exclusive& exclusive) noexcept {
  for_each_box(boxes_, exclusive, [&](const Box& box) { forest()->erase(box); });
  return predicates_.take(predicate);
}

void IndexState::count_change(std::size_t weight) noexcept {
  size_ = predicates_.size();
  // Until there is a forest, it is the size that counts, so a few filters may change for ever.
  changes_ = forest() == nullptr && !is_rebuilding_ ? predicates_.size() : changes_ + weight;
}

std::span<const FilterId> IndexState::match(EventState& event) {
  Workspace& workspace = event.workspace();
  workspace.matches.clear();
  workspace.doubtful.clear();
  std::size_t work = 0;
  {
    const IndexLock::Shared shared(lock_);
    names_.read(event);
    const Forest* const forest = forests_[shared.side()].get();
    if (forest == nullptr) {
      predicates_.test_all(workspace);
      return workspace.matches.ids();
    }
    work = forest->match(workspace);
    predicates_.test_doubtful(workspace);
  }
  work += kLinesForExactTest * workspace.doubtful.ids().size();
  if (sampler_.offer(workspace, work)) wake_worker();
  return workspace.matches.ids();
}

void IndexState::check(const Schema& schema) {
  const std::lock_guard lock(changing_);
  names_.check(schema);
}

FilterIndexStats IndexState::stats() {
  const std::lock_guard lock(changing_);
  const Forest* const shaped = forest();
  // A rebuild says that it has begun before it clears the changes, and counts itself before it
  // ends.
  const bool rebuilding = (adaptive_ && has_changed_much()) || is_rebuilding_;
  return {.filters = predicates_.size(),
          .bytes = sizeof(IndexState) + names_.bytes() + predicates_.bytes() + sampler_.bytes() +
                   (shaped != nullptr ? shaped->bytes() : 0),
          .trees = shaped != nullptr ? shaped->tree_count() : 0,
          .rebuilds = rebuilds_,
          .rebuilding = rebuilding,
          .simd = scanner_.name};
}

}  // namespace latchbus::detail
