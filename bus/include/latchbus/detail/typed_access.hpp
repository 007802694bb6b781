// Reading a value's bytes as a type, for `Value` and `UpdateView` alike. Its members are promised
// as theirs.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>

#include <latchbus/describe.hpp>
#include <latchbus/export.hpp>
#include <latchbus/types.hpp>

namespace latchbus::detail {

/// What a check of a value's type needs, and says if it fails.
struct ValueSummary {
  std::string_view key;
  Seq seq;
  std::size_t size;
  TypeTag type;
  bool has_bytes;
};

/// Throws `Errc::type_mismatch` unless the value was published as that type.
LATCHBUS_API void require_type(const ValueSummary& value, const TypeInfo& wanted);
[[noreturn]] LATCHBUS_API void throw_mismatch(const ValueSummary& value, const Schema& wanted);

/// `Self`'s small values lie at a multiple of `Alignment`.
template <class Self, std::size_t Alignment>
class TypedAccess {
 public:
  [[nodiscard]] std::string text() const {
    return {reinterpret_cast<const char*>(self().bytes().data()), self().size()};
  }

  /// A copy as a `T`. Throws `Errc::type_mismatch` unless it was published as a `T`. Plain bytes,
  /// such as the text "0.25", are no `T`.
  template <class T>
  [[nodiscard]] T as() const {
    require<T>();
    return copy_as<T>();
  }

  /// Like `as`, but a view with no copy.
  template <class T>
    requires(alignof(T) <= Alignment || sizeof(T) > kMaxCopiedBytes)
  [[nodiscard]] const T& view() const {
    require<T>();
    return *reinterpret_cast<const T*>(self().bytes().data());
  }

  /// Like `as` and `view`, for any value that has the size of a `T`.
  template <class T>
  [[nodiscard]] T as_unchecked() const {
    require_size<T>();
    return copy_as<T>();
  }
  template <class T>
    requires(alignof(T) <= Alignment || sizeof(T) > kMaxCopiedBytes)
  [[nodiscard]] const T& view_unchecked() const {
    require_size<T>();
    return *reinterpret_cast<const T*>(self().bytes().data());
  }

  friend ValueSummary summarise(const TypedAccess& value) noexcept { return value.summary(); }

 private:
  friend Self;
  TypedAccess() noexcept = default;

  [[nodiscard]] const Self& self() const noexcept { return static_cast<const Self&>(*this); }
  [[nodiscard]] ValueSummary summary() const noexcept {
    return {self().key(), self().seq(), self().size(), self().type_tag(), self().has_bytes()};
  }

  template <class T>
  void require() const {
    const TypeInfo& wanted = *type_info<T>();
    if (self().size() != sizeof(T) || self().type_tag() != wanted.tag) [[unlikely]]
      require_type(summary(), wanted);
  }
  template <class T>
  void require_size() const {
    static_assert(reflect::check_publishable<T>());
    if (self().size() != sizeof(T)) throw_mismatch(summary(), schema_of<T>());
  }

  template <class T>
  [[nodiscard]] T copy_as() const {
    alignas(T) std::array<std::byte, sizeof(T)> copy;
    std::memcpy(copy.data(), self().bytes().data(), sizeof(T));
    if constexpr (std::is_trivially_copyable_v<T>) {
      return std::bit_cast<T>(copy);
    } else {
      return *std::launder(reinterpret_cast<T*>(copy.data()));
    }
  }
};

}  // namespace latchbus::detail
