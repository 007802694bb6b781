// What a `latchbus_value` tells of its content.
#include <functional>
#include <new>

#include "base/messages.hpp"
#include "handles.hpp"

using namespace latchbus;
using namespace latchbus::c;

namespace {

/// What `member` gives for the content, or zero if it is no `T`.
template <class T, class Result>
Result ask(const latchbus_value* value, Result (T::*member)() const noexcept) noexcept {
  const T* const content = content_as<T>(value);
  return content != nullptr ? std::invoke(member, *content) : Result{};
}

/// The same, for what a view can tell too.
template <class T, class Result>
Result ask(const latchbus_value* value, Result (T::*member)() const noexcept,
           Result (UpdateView::*of_view)() const noexcept) noexcept {
  const UpdateView* const view = view_in(value);
  return view != nullptr ? std::invoke(of_view, *view) : ask(value, member);
}

}  // namespace

Value c::value_of(const latchbus_value* value) {
  if (const UpdateView* const view = view_in(value)) return view->to_update();
  const auto* const content = content_as<Value>(&given(value, "value"));
  if (content == nullptr) detail::fail(Errc::invalid_argument, "nothing was read into this value");
  return *content;
}

latchbus_value* latchbus_value_new() { return new (std::nothrow) latchbus_value; }
void latchbus_value_free(latchbus_value* value) { delete value; }

void latchbus_value_clear(latchbus_value* value) {
  if (value == nullptr) return;
  value->content = std::monostate();
  value->key.clear();
}

latchbus_status latchbus_value_copy(const latchbus_value* from, latchbus_value* into) {
  return call([&] {
    given(into, "into") = given(from, "from");
    if (const UpdateView* const view = view_in(from)) into->content = view->to_update();
  });
}

const char* latchbus_value_key(const latchbus_value* value) {
  return value != nullptr ? value->key.text() : "";
}

const void* latchbus_value_data(const latchbus_value* value) {
  return ask(value, &Value::bytes, &UpdateView::bytes).data();
}

size_t latchbus_value_size(const latchbus_value* value) {
  return ask(value, &Value::size, &UpdateView::size);
}
uint64_t latchbus_value_seq(const latchbus_value* value) {
  return ask(value, &Value::seq, &UpdateView::seq);
}
uint64_t latchbus_value_hash(const latchbus_value* value) {
  return ask(value, &Value::hash, &UpdateView::hash);
}

int64_t latchbus_value_time_ns(const latchbus_value* value) {
  return Duration(ask(value, &Value::time, &UpdateView::time).time_since_epoch()).count();
}

int64_t latchbus_value_age_ns(const latchbus_value* value) {
  return ask(value, &Value::age, &UpdateView::age).count();
}

uint32_t latchbus_value_writer(const latchbus_value* value) {
  return static_cast<uint32_t>(ask(value, &Value::writer, &UpdateView::writer));
}

uint64_t latchbus_value_type_tag(const latchbus_value* value) {
  return ask(value, &Value::type_tag, &UpdateView::type_tag);
}

latchbus_kind latchbus_value_kind(const latchbus_value* value) {
  return static_cast<latchbus_kind>(ask(value, &Update::kind, &UpdateView::kind));
}

uint64_t latchbus_value_missed(const latchbus_value* value) {
  return ask(value, &Update::missed, &UpdateView::missed);
}

const latchbus_filter_id* latchbus_value_matches(const latchbus_value* value, size_t* count) {
  const std::span<const FilterId> ids = ask(value, &Update::matches, &UpdateView::matches);
  give(count, ids.size());
  return ids.data();
}

uint64_t latchbus_value_offset(const latchbus_value* value) { return ask(value, &Message::offset); }

int64_t latchbus_value_wall_time_ns(const latchbus_value* value) {
  return Duration(ask(value, &Message::wall_time).time_since_epoch()).count();
}

uint32_t latchbus_value_deliveries(const latchbus_value* value) {
  return ask(value, &Message::deliveries);
}
