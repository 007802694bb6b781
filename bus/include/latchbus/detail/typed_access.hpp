// Reading a value's bytes as a type, for `Value` and `UpdateView` alike. Its members are promised
// as theirs.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <new>
#include <optional>
#include <span>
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
/// Writes a value of any version of an evolving struct over that struct's defaults.
LATCHBUS_API void convert(const ValueSummary& value, std::span<const std::byte> bytes,
                          const TypeInfo& wanted, std::span<std::byte> defaults);
/// By what any bus of this process knows or knew of the tag.
LATCHBUS_API std::optional<Schema> schema_by_tag(TypeTag tag);
[[noreturn]] LATCHBUS_API void throw_mismatch(const ValueSummary& value, const Schema& wanted);

/// `Self`'s small values lie at a multiple of `Alignment`.
template <class Self, std::size_t Alignment>
class TypedAccess {
 public:
  [[nodiscard]] std::string text() const {
    return {reinterpret_cast<const char*>(self().bytes().data()), self().size()};
  }

  /// The type that it was published as. Empty for bytes. It is a copy, so keep it by `type_tag`.
  [[nodiscard]] std::optional<Schema> schema() const { return schema_by_tag(self().type_tag()); }

  /// A copy as a `T`. Throws `Errc::type_mismatch` unless it was published as a `T`. Plain bytes,
  /// such as the text "0.25", are no `T`. If `T` has `LATCHBUS_EVOLVES`, another version converts.
  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (VariableSize<T>) {
      require<T>();
      return MessageTraits<T>::copy(self().bytes());
    } else if constexpr (Evolving<T>) {
      return is_exactly<T>() ? copy_as<T>() : converted<T>();
    } else {
      require<T>();
      return copy_as<T>();
    }
  }

  /// Like `as`, but a view with no copy, and so with no conversion.
  template <class T>
    requires(!VariableSize<T> && (alignof(T) <= Alignment || sizeof(T) > kMaxCopiedBytes))
  [[nodiscard]] const T& view() const {
    require<T>();
    return *reinterpret_cast<const T*>(self().bytes().data());
  }

  template <VariableSize T>
    requires(MessageTraits<T>::kAlignment <= Alignment)
  [[nodiscard]] auto view() const {
    require<T>();
    return MessageTraits<T>::view(self().bytes());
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
  [[nodiscard]] bool is_exactly() const {
    const bool has_size = VariableSize<T> ? self().has_bytes() : self().size() == sizeof(T);
    return has_size && self().type_tag() == type_info<T>()->tag;
  }
  template <class T>
  void require() const {
    if (!is_exactly<T>()) [[unlikely]]
      require_type(summary(), *type_info<T>());
  }
  template <class T>
  [[nodiscard]] T converted() const {
    T value = T();
    convert(summary(), self().bytes(), *type_info<T>(),
            std::as_writable_bytes(std::span(&value, 1)));
    return value;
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
