#include <algorithm>
#include <charconv>

#include <latchbus/filter.hpp>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"
#include "filter/access.hpp"
#include "filter/event_state.hpp"

namespace latchbus {
namespace detail {

std::uint32_t EventState::slot_for(std::string_view name) {
  if (const std::optional<std::uint32_t> found = find_slot(name)) return *found;
  mark_ancestors(name);
  return make_slot(name);
}

std::optional<std::uint32_t> EventState::find_slot(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::uint32_t EventState::make_slot(std::string_view name) {
  const auto number = static_cast<std::uint32_t>(slots_.size());
  occupied_.resize(number + 1);
  slots_.emplace_back();
  if (const auto field = schema_ ? find_field(*schema_, name) : std::nullopt) {
    fields_.push_back({number, *field, enumerators_named_by(*schema_, name)});
  }
  numbers_.emplace(name, number);
  return number;
}

// A walk through JSON enters only the objects and arrays that lead to a wanted name.
void EventState::mark_ancestors(std::string_view name) {
  std::size_t end = name.find_first_of(".[");
  for (std::size_t depth = 0; end != std::string_view::npos && depth < kMaxJsonNameDepth; ++depth) {
    const std::string_view prefix = name.substr(0, end);
    const std::optional<std::uint32_t> found = find_slot(prefix);
    Slot& ancestor = slots_[found ? *found : make_slot(prefix)];
    std::uint32_t element = 0;
    if (name[end] == '.') {
      ancestor.has_members = true;
    } else if (std::from_chars(&name[end] + 1, name.data() + name.size(), element).ec ==
               std::errc()) {
      ancestor.elements = std::max(ancestor.elements, element + 1);
    }
    end = name.find_first_of(".[", end + 1);
  }
}

void EventState::set(std::uint32_t number, PointView value) {
  if (!value.tail.empty()) {
    std::vector<char>& copy = slots_[number].tail;
    copy.assign(value.tail.begin(), value.tail.end());
    value.tail = {copy.data(), copy.size()};
  }
  store(number, value, Origin::set);
}

void EventState::clear() noexcept {
  for (const std::uint32_t number : occupied()) {
    slots_[number].value = {};
    slots_[number].origin = Origin::none;
  }
  occupied_count_ = 0;
  source_ = Source::none;
  filled_slots_ = 0;
}

bool EventState::read_json(std::string_view text) {
  clear();
  if (!json_) json_ = make_json_document();
  if (!json_->parse(text)) return false;
  source_ = Source::json;
  return true;
}

void EventState::read_struct(std::span<const std::byte> bytes) {
  clear();
  if (!schema_) {
    fail(Errc::type_mismatch, "this event cannot read a struct: construct it with the schema");
  }
  if (!fits(*schema_, bytes)) {
    fail(Errc::type_mismatch, "an event for ", summary_of(*schema_), " was given ",
         in_units(bytes.size()));
  }
  bytes_ = bytes;
  source_ = Source::structure;
}

void EventState::fill_from_source() {
  if (source_ == Source::json) {
    json_->offer_to(*this);
  } else {
    for (const auto& [slot, access, names] : fields_) {
      offer(slot,
            names.empty() ? read_field(access, bytes_) : read_enumerator(access, names, bytes_));
    }
  }
  filled_slots_ = slots_.size();
}

}  // namespace detail

Event::Event() : state_(std::make_unique<detail::EventState>()) {}

Event::Event(const Schema& schema) {
  validate_schema(schema);
  state_ = std::make_unique<detail::EventState>(schema);
}

Event::Event(Event&&) noexcept = default;
Event& Event::operator=(Event&&) noexcept = default;
Event::~Event() = default;

Attribute Event::attribute(std::string_view name) { return Attribute{state_->slot_for(name)}; }

Event& Event::set(std::string_view name, const Scalar& value) {
  return set(attribute(name), value);
}

Event& Event::set(Attribute attribute, const Scalar& value) {
  const auto number = static_cast<std::uint32_t>(attribute);
  if (number >= state_->slot_count()) {
    detail::fail(Errc::invalid_argument, "attribute number ", number,
                 " did not come from this event. Ask each event for its own");
  }
  state_->set(number, detail::FilterAccess::point_of(value));
  return *this;
}

void Event::clear() noexcept { state_->clear(); }
bool Event::read_json(std::string_view text) { return state_->read_json(text); }
bool Event::can_read_json() noexcept { return detail::has_json_support(); }
void Event::read_struct(std::span<const std::byte> bytes) { state_->read_struct(bytes); }

}  // namespace latchbus
