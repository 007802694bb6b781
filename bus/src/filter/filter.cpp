#include <algorithm>

#include <latchbus/filter.hpp>

#include "filter/access.hpp"
#include "filter/event_state.hpp"
#include "filter/field_access.hpp"
#include "filter/parsed_filter.hpp"

namespace latchbus {

Filter::Filter(std::string_view text)
    : parsed_(std::make_shared<detail::ParsedFilter>(detail::parse_filter(text))) {}

const std::string& Filter::text() const noexcept { return parsed_->text; }

std::span<const std::string> Filter::attributes() const noexcept { return parsed_->names; }

bool Filter::matches(Event& event) const {
  detail::EventState& state = detail::FilterAccess::state_of(event);
  std::vector<std::uint32_t>& slots = state.workspace().lone_filter_slots;
  slots.clear();
  for (const std::string& name : parsed_->names) slots.push_back(state.slot_for(name));
  state.fill();

  const auto holds = [&](const detail::ParsedTerm& term) {
    return term.values.contains(state.slot(slots[term.attribute]).value);
  };
  return std::ranges::any_of(parsed_->clauses, [&](const detail::Clause& clause) {
    return std::ranges::all_of(clause, holds);
  });
}

void Filter::check(const Schema& schema) const {
  for (std::size_t name = 0; name < parsed_->names.size(); ++name) {
    detail::check_field(schema, parsed_->names[name], parsed_->compared_with[name]);
  }
}

}  // namespace latchbus
