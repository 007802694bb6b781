#include "filter/json.hpp"

#include <simdjson.h>

#include <new>
#include <string>

#include "filter/event_state.hpp"

namespace latchbus::detail {
namespace {

using simdjson::dom::element;
using simdjson::dom::element_type;

PointView point_of(element value) {
  switch (value.type()) {
    case element_type::INT64:
      return point_of_signed(value.get_int64().value_unsafe());
    case element_type::UINT64:
      return point_of_unsigned(value.get_uint64().value_unsafe());
    case element_type::DOUBLE:
      return point_of_double(value.get_double().value_unsafe());
    case element_type::STRING:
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
    // Spares a large binary value from being copied and scanned.
    const std::size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos || text[start] != '{') return false;

    // The parser reads a little past the end.
    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    const auto error = parser_.parse(padded_.data(), text.size(), false).get(root_);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    return error == simdjson::SUCCESS;
  }

  void offer_to(EventState& event) override {
    path_.clear();
    offer_members(event, root_);
  }

 private:
  void offer_members(EventState& event, simdjson::dom::object object) {
    const std::size_t length = path_.size();
    for (const auto [name, value] : object) {
      path_.resize(length);
      path_ += name;
      offer(event, value);
    }
  }

  void offer_elements(EventState& event, simdjson::dom::array array, std::uint32_t wanted) {
    const std::size_t length = path_.size();
    std::uint32_t number = 0;
    for (const element value : array) {
      if (number == wanted) return;
      path_.resize(length);
      path_.append("[").append(std::to_string(number++)).append("]");
      offer(event, value);
    }
  }

  void offer(EventState& event, element value) {
    const std::optional<std::uint32_t> number = event.find_slot(path_);
    if (!number) return;
    event.offer(*number, point_of(value));
    const EventState::Slot& slot = event.slot(*number);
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
  std::string path_;
};

}  // namespace

bool has_json_support() noexcept { return true; }

std::unique_ptr<JsonDocument> make_json_document() { return std::make_unique<SimdjsonDocument>(); }

}  // namespace latchbus::detail
