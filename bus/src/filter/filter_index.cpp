#include <latchbus/filter_index.hpp>

#include <tuple>
#include <utility>

#include "filter/access.hpp"
#include "filter/index_state.hpp"

namespace latchbus {

FilterIndex::FilterIndex(const FilterIndexOptions& options)
    : state_(std::make_unique<detail::IndexState>(options)) {}

FilterIndex::FilterIndex(FilterIndex&&) noexcept = default;

FilterIndex& FilterIndex::operator=(FilterIndex&& other) noexcept {
  FilterIndex taken(std::move(other));
  state_.swap(taken.state_);
  return *this;
}

FilterIndex::~FilterIndex() {
  if (state_ && !state_->shut_down()) std::ignore = state_.release();
}

FilterId FilterIndex::add(const Filter& filter) {
  return state_->add(detail::FilterAccess::parsed(filter));
}

bool FilterIndex::remove(FilterId id) { return state_->remove(id); }

std::span<const FilterId> FilterIndex::match(Event& event) const {
  return state_->match(detail::FilterAccess::state_of(event));
}

void FilterIndex::check(const Schema& schema) const { state_->check(schema); }
void FilterIndex::rebuild() { state_->rebuild(); }
std::size_t FilterIndex::size() const noexcept { return state_->size(); }
FilterIndexStats FilterIndex::stats() const { return state_->stats(); }

}  // namespace latchbus
