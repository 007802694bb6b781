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
void for_each_box(std::span<const Box> boxes, Gate::Closure& closure, const Apply& apply) {
  for (std::size_t number = 0; number < boxes.size(); ++number) {
    if (number != 0 && number % kBoxesAtOnce == 0) closure.pause();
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
  make_room_for_record();
  journal_.make_room();
  const FilterId id = records_.next_id();
  Record::Owner owner = Record::make(id, filter, numbers_for(filter));
  const Record& record = *owner;
  const bool fits = plan(record);
  insert(std::move(owner));
  names_.retain(record);
  journal_.note(records_.slot_of(id), {&record, nullptr});
  count_change(fits ? 1 : kChangesForMisfit);
  lock.unlock();
  if (has_changed_much()) wake_worker();
  return id;
}

bool IndexState::remove(FilterId id) {
  std::unique_lock lock(changing_);
  const Record* const record = records_.find(id);
  if (record == nullptr) return false;
  journal_.make_room();
  plan(*record);
  Record::Owner owner;
  {
    Gate::Closure closure(gate_);
    owner = erase(*record, closure);
  }
  names_.release(*record);
  journal_.note(records_.slot_of(id), {record, std::move(owner)});
  count_change(1);
  lock.unlock();
  if (has_changed_much()) wake_worker();
  return true;
}

void IndexState::make_room_for_record() {
  if (!records_.is_crowded()) return;
  RecordTable::Slots slots = records_.doubled();
  journal_.note_table_grew();
  const Gate::Closure closure(gate_);
  records_.exchange(slots);
}

std::vector<AttributeNumber> IndexState::numbers_for(const ParsedFilter& filter) {
  std::optional<Gate::Closure> closure;
  if (!names_.knows_all_of(filter)) closure.emplace(gate_);
  return names_.numbers_for(filter);
}

bool IndexState::plan(const Record& record) {
  return forest() == nullptr || forest()->plan(record, boxes_);
}

// A row may lead a match to its record, so the record comes first and goes last.
void IndexState::insert(Record::Owner owner) {
  const Record& record = *owner;
  Gate::Closure closure(gate_);
  records_.insert(std::move(owner));
  try {
    for_each_box(boxes_, closure, [&](const Box& box) { forest()->insert(box); });
  } catch (...) {
    erase(record, closure);
    throw;
  }
}

Record::Owner IndexState::erase(const Record& record, Gate::Closure& closure) noexcept {
  for_each_box(boxes_, closure, [&](const Box& box) { forest()->erase(box); });
  return records_.take(record);
}

void IndexState::count_change(std::size_t weight) noexcept {
  size_ = records_.size();
  // Until there is a forest, it is the size that counts, so a few filters may change for ever.
  changes_ = forest() == nullptr && !is_rebuilding_ ? records_.size() : changes_ + weight;
}

std::span<const FilterId> IndexState::match(EventState& event) {
  Workspace& workspace = event.workspace();
  workspace.matches.clear();
  workspace.doubtful.clear();
  std::size_t work = 0;
  {
    const Gate::Pass pass(gate_);
    names_.read(event);
    const Forest* const forest = forests_[pass.side()].get();
    if (forest == nullptr) {
      records_.test_all(workspace);
      return workspace.matches.ids();
    }
    work = forest->match(workspace);
    records_.test_doubtful(workspace);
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
  return {.filters = records_.size(),
          .bytes = sizeof(IndexState) + names_.bytes() + records_.bytes() + sampler_.bytes() +
                   (shaped != nullptr ? shaped->bytes() : 0),
          .trees = shaped != nullptr ? shaped->tree_count() : 0,
          .rebuilds = rebuilds_,
          .rebuilding = rebuilding,
          .simd = scanner_.name};
}

}  // namespace latchbus::detail
