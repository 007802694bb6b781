#include "filter/record_table.hpp"

namespace latchbus::detail {

void RecordTable::test_all(Workspace& event) const {
  for (const Record* const record : slots_) {
    if (record != nullptr && record->matches(event.values.data())) {
      event.matches.push_back(record->id());
    }
  }
}

void RecordTable::test_doubtful(Workspace& event) const {
  // A record is two cache misses away, so its slot is fetched first, and then the record itself.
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
    const Record& record = *slots_[slot_of(ids[at - kLead])];
    if (!record.is_one_box()) {
      event.tangled.push_back(record.id());
    } else {
      *end = record.id();
      end += static_cast<std::size_t>(record.box_holds(event.values.data()));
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
