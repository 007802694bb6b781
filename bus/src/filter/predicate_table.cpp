#include "filter/predicate_table.hpp"

namespace latchbus::detail {

void PredicateTable::test_all(Workspace& event) const {
  for (const Predicate* const predicate : slots_) {
    if (predicate != nullptr && predicate->matches(event.values.data())) {
      event.matches.push_back(predicate->id());
    }
  }
}

void PredicateTable::test_doubtful(Workspace& event) const {
  // A predicate is two cache misses away, so its slot is fetched first, and then its words.
  constexpr std::size_t kLead = 16;
  const std::span<const FilterId> ids = event.doubtful.ids();
  event.tangled.clear();
  FilterId* end = event.matches.room_for(ids.size());
  for (const FilterId id : ids) __builtin_prefetch(static_cast<const void*>(&slots_[slot_of(id)]));
  for (std::size_t at = 0; at < ids.size() + kLead; ++at) {
    if (at < ids.size()) {
      const auto* const bytes = reinterpret_cast<const std::byte*>(slots_[slot_of(ids[at])]);
      __builtin_prefetch(bytes);
      __builtin_prefetch(bytes + kLineBytes);
    }
    if (at < kLead) continue;
    const Predicate& predicate = *slots_[slot_of(ids[at - kLead])];
    if (!predicate.is_one_box()) {
      event.tangled.push_back(predicate.id());
    } else {
      *end = predicate.id();
      end += static_cast<std::size_t>(predicate.box_holds(event.values.data()));
    }
  }
  event.matches.end_at(end);

  std::ranges::sort(event.tangled);
  for (const FilterId id :
       std::span(event.tangled.begin(), std::ranges::unique(event.tangled).begin())) {
    if (slots_[slot_of(id)]->matches(event.values.data())) event.matches.push_back(id);
  }
}

}  // namespace latchbus::detail
