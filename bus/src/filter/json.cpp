#include "filter/json.hpp"

#include <simdjson.h>

#include <algorithm>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "filter/event_state.hpp"
#include "filter/json_repair.hpp"

namespace latchbus::detail {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

/// `repair` is null unless the document is its copy.
PointView point_of(element value, const JsonRepair* repair) {
  switch (value.type()) {
    case element_type::INT64:
      return point_of_signed(value.get_int64().value_unsafe());
    case element_type::UINT64:
      return point_of_unsigned(value.get_uint64().value_unsafe());
    case element_type::DOUBLE:
      return point_of_double(value.get_double().value_unsafe());
    case element_type::STRING:
      if (repair != nullptr) return repair->value_of(value.get_string().value_unsafe());
      return point_of_text(value.get_string().value_unsafe());
    case element_type::BOOL:
      return point_of_boolean(value.get_bool().value_unsafe());
    case element_type::NULL_VALUE:
      return {kAbsentKey};
    default:
      return {kOtherKey};
  }
}

class SimdjsonDocument final : public JsonDocument {
 public:
  bool parse(std::string_view text) override {
    if (constexpr std::string_view kMark = "\uFEFF"; text.starts_with(kMark)) {
      text.remove_prefix(kMark.size());
    }
    // Spares a large binary value from being copied and scanned.
    const std::size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos || text[start] != '{') return false;

    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text);
    repaired_ = nullptr;
    if (parse_copy()) [[likely]]
      return true;
    repair_.rewrite(text, padded_);
    repaired_ = &repair_;
    return parse_copy();
  }

  void offer_to(EventState& event) override {
    path_.clear();
    parents_.clear();
    offer_members(event, root_);
  }

 private:
  /// A member that has wanted names below it.
  struct Parent {
    std::uint32_t slot;
    std::string_view name;
    element value;
  };

  bool parse_copy() {
    const std::size_t size = padded_.size();
    padded_.append(simdjson::SIMDJSON_PADDING, ' ');  // The parser reads a little past the end.
    const auto error = parser_.parse(padded_.data(), size, false).get(root_);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return error == simdjson::SUCCESS;
  }

  // Of two members with one name the last counts, so none is entered until all have been seen.
  void offer_members(EventState& event, simdjson::dom::object object) {
    const std::size_t length = path_.size();
    const std::size_t first = parents_.size();
    for (const auto [name, value] : object) {
      path_.resize(length);
      const std::optional<std::uint32_t> number = event.find_slot(path_ += name);
      if (!number) continue;
      note_if_parent(event.slot(*number), {*number, name, value}, first);
      event.offer(*number, point_of(value, repaired_));
    }
    for (std::size_t at = first; at < parents_.size(); ++at) {
      const Parent parent = parents_[at];
      path_.resize(length);
      path_ += parent.name;
      enter(event, parent.slot, parent.value);
    }
    parents_.resize(first);
  }

  void note_if_parent(const EventState::Slot& slot, const Parent& member,
                      std::size_t first_sibling) {
    if (!slot.has_members && slot.elements == 0) return;
    if (slot.origin != EventState::Origin::none) {
      const std::span siblings = std::span(parents_).subspan(first_sibling);
      const auto earlier = std::ranges::find(siblings, member.slot, &Parent::slot);
      if (earlier != siblings.end()) {
        *earlier = member;
        return;
      }
    }
    parents_.push_back(member);
  }

  void offer_elements(EventState& event, simdjson::dom::array array, std::uint32_t wanted) {
    const std::size_t length = path_.size();
    std::uint32_t position = 0;
    for (const element value : array) {
      if (position == wanted) return;
      path_.resize(length);
      path_.append("[").append(std::to_string(position++)).append("]");
      if (const std::optional<std::uint32_t> number = event.find_slot(path_)) {
        event.offer(*number, point_of(value, repaired_));
        enter(event, *number, value);
      }
    }
  }

  void enter(EventState& event, std::uint32_t number, element value) {
    const EventState::Slot& slot = event.slot(number);
    if (slot.has_members && value.is_object()) {
      path_ += '.';
      offer_members(event, value.get_object().value_unsafe());
    } else if (value.is_array()) {
      offer_elements(event, value.get_array().value_unsafe(), slot.elements);
    }
  }

  simdjson::dom::parser parser_;
  simdjson::dom::object root_;
  std::string padded_;
  JsonRepair repair_;
  const JsonRepair* repaired_ = nullptr;
  std::string path_;
  std::vector<Parent> parents_;  // Of each object that the walk is in.
};

/// A process's first parse initialises simdjson's statics. It is made as the library loads, since a
/// child that was forked in the middle of it would wait for them for ever.
[[maybe_unused]] const bool simdjson_is_set_up = SimdjsonDocument().parse("{}");

}  // namespace

bool has_json_support() noexcept { return true; }

std::unique_ptr<JsonDocument> make_json_document() { return std::make_unique<SimdjsonDocument>(); }

}  // namespace latchbus::detail
