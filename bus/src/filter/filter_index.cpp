#include <latchbus/filter_index.hpp>

#include <mutex>

#include "filter/access.hpp"
#include "filter/attribute_names.hpp"
#include "filter/record_table.hpp"

namespace latchbus {
namespace detail {

class IndexState {
 public:
  std::mutex mutex;
  AttributeNames names;
  RecordTable records;
};

}  // namespace detail

FilterIndex::FilterIndex(const FilterIndexOptions& /*options*/)
    : state_(std::make_unique<detail::IndexState>()) {}
FilterIndex::FilterIndex(FilterIndex&&) noexcept = default;
FilterIndex& FilterIndex::operator=(FilterIndex&&) noexcept = default;
FilterIndex::~FilterIndex() = default;

FilterId FilterIndex::add(const Filter& filter) {
  const detail::ParsedFilter& parsed = detail::FilterAccess::parsed(filter);
  const std::lock_guard lock(state_->mutex);
  if (state_->records.is_crowded()) {
    detail::RecordTable::Slots larger = state_->records.doubled();
    state_->records.exchange(larger);
  }
  const FilterId id = state_->records.next_id();
  auto record = detail::Record::make(id, parsed, state_->names.numbers_for(parsed));
  state_->names.retain(*record);
  state_->records.insert(std::move(record));
  return id;
}

bool FilterIndex::remove(FilterId id) {
  const std::lock_guard lock(state_->mutex);
  const detail::Record* const record = state_->records.find(id);
  if (record == nullptr) return false;
  state_->names.release(*record);
  state_->records.take(*record);
  return true;
}

std::span<const FilterId> FilterIndex::match(Event& event) const {
  detail::EventState& state = detail::FilterAccess::state_of(event);
  detail::Workspace& workspace = state.workspace();
  const std::lock_guard lock(state_->mutex);
  state_->names.read(state);
  workspace.matches.clear();
  for (const detail::Record* const record : state_->records.slots()) {
    if (record != nullptr && record->matches(workspace.values.data())) {
      workspace.matches.push_back(record->id());
    }
  }
  return workspace.matches;
}

void FilterIndex::check(const Schema& schema) const {
  const std::lock_guard lock(state_->mutex);
  state_->names.check(schema);
}

// Filters that are tested in turn have no shape.
void FilterIndex::rebuild() {}

std::size_t FilterIndex::size() const noexcept {
  const std::lock_guard lock(state_->mutex);
  return state_->records.size();
}

FilterIndexStats FilterIndex::stats() const {
  const std::lock_guard lock(state_->mutex);
  return {.filters = state_->records.size(),
          .bytes = state_->records.bytes() + state_->names.bytes(),
          .simd = "portable"};
}

}  // namespace latchbus
