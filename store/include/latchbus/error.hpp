// How calls fail. The code is for programs; the text, which names cause and remedy, is for people.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <latchbus/export.hpp>

namespace latchbus {

/// Enumerators keep their numbers. Expect new ones.
enum class Errc : std::uint8_t {
  invalid_argument = 1,  ///< A bad name, key, pattern, option, cursor, diff or handle.
  too_large = 2,         ///< A value is over `kMaxValueBytes`.
  type_mismatch = 3,     ///< The key holds another type.
  exclusive = 4,         ///< A living publisher has the key to itself.
  busy = 5,              ///< Another process holds a lock that the call needs.
  full = 6,    ///< No room in the bus, on the disk, in a stream, or in a queue under back-pressure.
  limit = 7,   ///< Too many attachments, writers, subscribers, types or held values.
  forked = 8,  ///< The handle was inherited through `fork`.
  removed = 9,        ///< The bus, stream or durable was removed, or its files were deleted.
  lagged = 10,        ///< The subscriber fell too far behind on erases: see `restart`.
  not_found = 11,     ///< It does not exist, and the caller asked not to create it.
  permission = 12,    ///< The bus belongs to someone else.
  incompatible = 13,  ///< The bus has another layout version, or the store another format.
  damaged = 14,       ///< The files of the bus or its store are not whole.
  conflict = 15,      ///< An option differs from the one in force, or a diff from its base.
  system = 16,        ///< The operating system refused a call.
  io = 17,            ///< The disk refused a write or a sync.
  timeout = 18,       ///< A call had no answer in time.
  server_lost = 19,   ///< A call's server died, or the last one left before it was taken.
  rejected = 20,      ///< A server failed a call, or dropped it.
  cancelled = 21,     ///< A call was cancelled, and has no answer.
};

/// The enumerator's name, such as "busy".
LATCHBUS_API std::string_view to_string(Errc code) noexcept;

class LATCHBUS_API Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

namespace detail {
[[noreturn]] LATCHBUS_API void throw_failed_result(Errc code);
}

/// What a `try_` call returns: a `T`, or the code for why not. Neither allocates.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) noexcept : value_(std::move(value)) {}
  Result(Errc error) noexcept : error_(error) {}

  [[nodiscard]] bool has_value() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// Why the call failed. Equal to no enumerator if it succeeded.
  [[nodiscard]] Errc error() const noexcept { return error_; }

  /// These throw `Error` if the call failed.
  T& value() & { return checked(*this); }
  [[nodiscard]] const T& value() const& { return checked(*this); }
  T&& value() && { return std::move(checked(*this)); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T&& operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  static auto& checked(auto& self) {
    if (!self.value_) detail::throw_failed_result(self.error_);
    return *self.value_;
  }

  std::optional<T> value_;
  Errc error_{};
};

}  // namespace latchbus
