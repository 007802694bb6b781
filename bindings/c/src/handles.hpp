// What stands behind the opaque handles that several files use.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "call.hpp"

namespace latchbus::c {

/// A key with a NUL after it, which the library's views lack.
class KeyText {
 public:
  KeyText() noexcept { clear(); }
  explicit KeyText(std::string_view key) noexcept { assign(key); }

  void assign(std::string_view key) noexcept { text_[key.copy(text_.data(), kMaxKeyBytes)] = '\0'; }
  void clear() noexcept { text_[0] = '\0'; }
  [[nodiscard]] const char* text() const noexcept { return text_.data(); }

 private:
  std::array<char, kMaxKeyBytes + 1> text_;
};

}  // namespace latchbus::c

struct latchbus_bus {
  latchbus::Bus bus;
};

struct latchbus_loan {
  latchbus::Loan loan;
};

struct latchbus_value {
  /// Only the value that `poll` lends to a handler holds a view.
  std::variant<std::monostate, latchbus::Value, latchbus::Update, latchbus::Message,
               const latchbus::UpdateView*>
      content;
  latchbus::c::KeyText key;
};

namespace latchbus::c {

template <class Handle>
auto& bus_of(Handle* handle) {
  return given(handle, "bus").bus;
}

inline Loan& loan_of(latchbus_loan* handle) { return given(handle, "loan").loan; }

inline Loan& emptied(latchbus_loan* handle) { return loan_of(handle) = Loan(); }

template <class T>
latchbus_status deliver(Result<T> result, T* out) noexcept {
  if (!result) return note_code(result.error());
  if (out != nullptr) *out = *std::move(result);
  return LATCHBUS_OK;
}

/// The content, if it is a `T` or more. Otherwise null.
template <class T>
const T* content_as(const latchbus_value* value) noexcept {
  if (value == nullptr) return nullptr;
  return std::visit(
      []<class Content>(const Content& content) -> const T* {
        if constexpr (std::is_base_of_v<T, Content>) return &content;
        return nullptr;
      },
      value->content);
}

/// Null unless it holds one.
inline const UpdateView* view_in(const latchbus_value* value) noexcept {
  const auto* const view =
      value != nullptr ? std::get_if<const UpdateView*>(&value->content) : nullptr;
  return view != nullptr ? *view : nullptr;
}

/// A copy, so that a view can give one too. Throws if there is no content.
Value value_of(const latchbus_value* value);

/// Fills `into` with what `read` gives. Its last content goes first, so that it counts against no
/// quota meanwhile. The key's text stays until then, since it may be the argument of the read.
template <class Read>
latchbus_status read_into(latchbus_value* into, Read&& read) noexcept {
  const latchbus_status status = call([&] {
    given(into, "the value to read into").content = std::monostate();
    auto found = read();
    if (!found) return false;
    into->key.assign(found->key());
    into->content = *std::move(found);
    return true;
  });
  if (status != LATCHBUS_OK) latchbus_value_clear(into);
  return status;
}

// Subscribers, stream readers and durables each keep what they wait on in `source`.

template <class Handle>
latchbus_status try_next_of(Handle* handle, latchbus_value* into) noexcept {
  return read_into(into, [&] { return given(handle, "the handle").source.try_next(); });
}

template <class Handle>
latchbus_status next_of(Handle* handle, std::int64_t timeout_ns, latchbus_value* into) noexcept {
  return read_into(into, [&] {
    return given(handle, "the handle").source.next(duration_of(timeout_ns, "timeout_ns"));
  });
}

template <class Handle>
void interrupt(Handle* handle) noexcept {
  if (handle != nullptr) handle->source.interrupt();
}

template <class Handle>
latchbus_status descriptor_of(Handle* handle, int* fd) noexcept {
  return call([&] { give(fd, given(handle, "the handle").source.fd()); });
}

}  // namespace latchbus::c
