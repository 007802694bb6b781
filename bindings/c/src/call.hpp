// The border that every call from C crosses: pointers are checked on the way in, and exceptions
// become a status and a message on the way out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <latchbus/latchbus.h>
#include <latchbus/latchbus.hpp>

namespace latchbus::c {

/// These note this thread's last error. The first allocates nothing, and gives only the code's
/// name.
latchbus_status note_code(Errc code) noexcept;
latchbus_status note_current_exception() noexcept;

[[noreturn]] void throw_null(std::string_view parameter);

/// Runs `work`, which returns nothing, or whether there was anything, or a status of its own.
template <class Work>
latchbus_status call(Work&& work) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return LATCHBUS_OK;
    } else if constexpr (std::is_same_v<decltype(work()), bool>) {
      return work() ? LATCHBUS_OK : LATCHBUS_EMPTY;
    } else {
      return work();
    }
  } catch (...) {
    return note_current_exception();
  }
}

template <class T>
T& given(T* pointer, std::string_view parameter) {
  if (pointer == nullptr) throw_null(parameter);
  return *pointer;
}

inline std::string_view text_of(const char* text, std::string_view parameter) {
  return &given(text, parameter);
}

inline std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

template <class T>
std::span<const T> span_of(const T* items, std::size_t count, std::string_view parameter) {
  return {count != 0 ? &given(items, parameter) : nullptr, count};
}

inline std::span<const std::byte> bytes_of(const void* data, std::size_t size) {
  return span_of(static_cast<const std::byte*>(data), size, "data");
}

std::vector<std::string> strings_of(const char* const* items, std::size_t count,
                                    std::string_view parameter);
std::vector<KeyHash> key_hashes_of(const latchbus_key_hash* items, std::size_t count,
                                   std::string_view parameter);
/// Refuses a negative one, which some callers would mean as "for ever" and others as "not at all".
Duration duration_of(std::int64_t nanoseconds, std::string_view parameter);

/// Gives a number to a caller that may not want it.
template <class T>
void give(T* out, std::type_identity_t<T> number) noexcept {
  if (out != nullptr) *out = number;
}

/// Gives the caller the handle or report that `make` returns, or NULL if it is empty or throws.
template <class T, class Make>
latchbus_status create(T** out, Make&& make) noexcept {
  return call([&] {
    given(out, "the pointer for the result") = nullptr;
    *out = make();
    return *out != nullptr;
  });
}

/// Gives the caller the span that `find` returns, or none if it throws.
template <class T, class Find>
latchbus_status lend(const T** items, std::size_t* count, Find&& find) noexcept {
  std::span<const T> found;
  const latchbus_status status = call([&] { found = find(); });
  give(items, found.data());
  give(count, found.size());
  return status;
}

}  // namespace latchbus::c
