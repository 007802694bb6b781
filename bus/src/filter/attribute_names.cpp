#include "filter/attribute_names.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include <latchbus/filter_index.hpp>

#include "base/hash.hpp"
#include "base/messages.hpp"
#include "filter/field_access.hpp"

namespace latchbus::detail {
namespace {

/// So many names may lie idle before one is reused, since a name that went often comes back.
constexpr std::size_t kIdleNames = 64;

/// Each copy of the library in a process counts from a different place.
std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return scramble(reinterpret_cast<std::uintptr_t>(&last)) + ++last;
}

}  // namespace

AttributeNames::AttributeNames() : serial_(next_serial()) {}

std::size_t AttributeNames::bytes() const noexcept {
  return entries_.size() * (sizeof(Entry) + sizeof(NameMap::value_type) + (4 * sizeof(void*)));
}

bool AttributeNames::knows_all_of(const ParsedFilter& filter) const {
  return std::ranges::all_of(filter.names,
                             [&](const std::string& name) { return numbers_.contains(name); });
}

std::vector<AttributeNumber> AttributeNames::numbers_for(const ParsedFilter& filter) {
  ++calls_;
  std::vector<bool> wanted(filter.names.size());
  for (const Clause& clause : filter.clauses) {
    for (const ParsedTerm& term : clause) wanted[term.attribute] = true;
  }
  std::vector<AttributeNumber> numbers(filter.names.size());
  // Known names go first, so that a new one does not take the number of one of them.
  for (const bool make_new : {false, true}) {
    for (std::size_t name = 0; name < numbers.size(); ++name) {
      if (!wanted[name]) continue;
      const auto known = numbers_.find(filter.names[name]);
      if (known == numbers_.end() && !make_new) continue;
      numbers[name] = make_new ? number_for_new(filter.names[name], numbers.size())
                               : static_cast<AttributeNumber>(known->second);
      entries_[numbers[name]].wanted_in_call = calls_;
      wanted[name] = false;
    }
  }
  return numbers;
}

AttributeNumber AttributeNames::number_for_new(const std::string& name,
                                               std::size_t names_in_filter) {
  std::size_t number = entries_.size();
  if (entries_.size() > (2 * (in_use_ + names_in_filter)) + kIdleNames ||
      entries_.size() == kMaxIndexAttributes) {
    for (std::size_t tried = 0; tried < entries_.size() && number == entries_.size(); ++tried) {
      reuse_cursor_ = (reuse_cursor_ + 1) % entries_.size();
      const Entry& entry = entries_[reuse_cursor_];
      if (entry.terms == 0 && entry.wanted_in_call != calls_) number = reuse_cursor_;
    }
  }
  if (number == kMaxIndexAttributes) {
    fail(Errc::limit, "an index's filters may use ", kMaxIndexAttributes, " names, and ",
         in_quotes(name), " is one more. Remove some filters, or use a second index");
  }
  Entry named{.name = name, .named_in_version = ++version_};
  if (number == entries_.size()) {
    entries_.emplace_back();
  } else if (const auto old = numbers_.find(entries_[number].name);
             old != numbers_.end() && old->second == number) {
    numbers_.erase(old);
  }
  entries_[number] = std::move(named);
  numbers_.emplace(name, number);
  return static_cast<AttributeNumber>(number);
}

void AttributeNames::retain(const Predicate& predicate) noexcept { count(predicate, 1); }
void AttributeNames::release(const Predicate& predicate) noexcept {
  count(predicate, ~std::size_t{0});
}

void AttributeNames::count(const Predicate& predicate, std::size_t change) noexcept {
  predicate.for_each_term([&](const PredicateTerm& term) {
    Entry& entry = entries_[term.attribute()];
    if (entry.terms == 0) ++in_use_;
    entry.terms += change;
    if (entry.terms == 0) --in_use_;
    for (std::size_t bit = 0; bit < entry.terms_by_kind.size(); ++bit) {
      if ((term.compared_with() >> bit & 1) != 0) entry.terms_by_kind[bit] += change;
    }
  });
}

void AttributeNames::check(const Schema& schema) const {
  for (const Entry& entry : entries_) {
    if (entry.terms == 0) continue;
    Kinds kinds = 0;
    for (std::size_t bit = 0; bit < entry.terms_by_kind.size(); ++bit) {
      if (entry.terms_by_kind[bit] != 0) kinds |= 1U << bit;
    }
    check_field(schema, entry.name, kinds);
  }
}

void AttributeNames::bind(EventState& event) const {
  Workspace& workspace = event.workspace();
  Binding& binding = workspace.binding;
  if (binding.index_serial != serial_) {
    binding.index_serial = serial_;
    binding.names_version = 0;
    binding.slot_by_number.clear();
    binding.number_by_slot.clear();
  }
  binding.slot_by_number.resize(entries_.size(), Binding::kNone);
  workspace.values.resize(entries_.size());
  workspace.present.reserve(entries_.size());
  for (std::uint32_t number = 0; number < entries_.size(); ++number) {
    if (entries_[number].named_in_version <= binding.names_version) continue;
    const std::uint32_t slot = event.slot_for(entries_[number].name);
    binding.number_by_slot.resize(event.slot_count(), Binding::kNone);
    const std::uint32_t former = std::exchange(binding.slot_by_number[number], slot);
    if (former != Binding::kNone && binding.number_by_slot[former] == number) {
      binding.number_by_slot[former] = Binding::kNone;
    }
    binding.number_by_slot[slot] = number;
  }
  binding.names_version = version_;
}

void AttributeNames::read(EventState& event) const {
  Workspace& workspace = event.workspace();
  for (const AttributeNumber number : workspace.present) workspace.values[number] = {};
  workspace.present.clear();

  const Binding& binding = workspace.binding;
  if (binding.index_serial != serial_ || binding.names_version != version_) bind(event);
  event.fill();
  for (const std::uint32_t slot : event.occupied()) {
    if (slot >= binding.number_by_slot.size()) continue;
    const std::uint32_t number = binding.number_by_slot[slot];
    const PointView& value = event.slot(slot).value;
    if (number == Binding::kNone || value.key == kAbsentKey) continue;
    workspace.values[number] = value;
    workspace.present.push_back(static_cast<AttributeNumber>(number));
  }
}

}  // namespace latchbus::detail
