// Whether a type's bytes mean the same in another process. Nothing here is promised.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <latchbus/detail/reflect/aggregate.hpp>

namespace latchbus::detail::reflect {

/// The innermost element of a built-in or standard array, or else the type itself.
template <class T>
struct Innermost : std::type_identity<T> {
  using Extents = std::index_sequence<>;
};
template <class T, std::size_t N>
struct Innermost<T[N]> : Innermost<std::remove_cv_t<T>> {
  template <std::size_t... Inner>
  static std::index_sequence<N, Inner...> around(std::index_sequence<Inner...>);
  using Extents = decltype(around(typename Innermost<std::remove_cv_t<T>>::Extents{}));
};
template <class T, std::size_t N>
  requires(N != 0)
struct Innermost<std::array<T, N>> : Innermost<T[N]> {};
template <class T>
using ElementOf = typename Innermost<std::remove_cv_t<T>>::type;

/// Not an array of no or unknown length.
template <class T>
concept Sized = sizeof(T) != 0;

/// A field with no bytes of its own, which another field may overlap.
template <class T>
concept Hollow = !Sized<T> || std::is_empty_v<T>;

/// What `LATCHBUS_PLAIN` specialises.
template <class T>
struct PlainLayout {};

template <class T, class Shown = void>
struct Promise {
  static_assert(std::is_trivially_destructible_v<T>,
                "LATCHBUS_PLAIN: a type that has a destructor owns something outside its bytes");
  static_assert(sizeof(std::conditional_t<std::is_void_v<Shown>, T, Shown>) == sizeof(T),
                "LATCHBUS_PLAIN: the two types must have the same size");
  using Promised = T;
  using Layout = Shown;
};

template <class T>
concept Promised = requires { typename PlainLayout<T>::Layout; };

template <class T>
constexpr bool is_plain();

struct IsNotPlain {
  template <class T>
  static constexpr bool holds() {
    if constexpr (is_anonymous<T>()) {
      return false;
    } else {
      return !is_plain<T>();
    }
  }
};

template <class T>
using FoundMembers = decltype(found_members(std::declval<const T&>()));

template <auto... Name, class... T>
constexpr bool all_plain(const Members<Member<Name, T>...>* /*members*/) {
  return (is_plain<T>() && ...);
}

/// These hold a union, but of nothing except their arguments.
template <class T>
constexpr bool wraps_plain(std::type_identity<std::optional<T>> /*wrapper*/) {
  return is_plain<T>();
}
template <class... T>
constexpr bool wraps_plain(std::type_identity<std::variant<T...>> /*wrapper*/) {
  return (is_plain<T>() && ...);
}

/// `std::complex`, which clang cannot look into. Its header is slow to compile.
template <class T>
concept Complex = std::is_floating_point_v<decltype(std::declval<T>().imag())> &&
                  sizeof(T) == 2 * sizeof(typename T::value_type);

/// Looks into a class through `bit_cast`, which is no constant if the class holds a pointer, or a
/// union that might. That takes a `constexpr` constructor, and time for each byte.
template <class T>
constexpr bool may_hide_a_pointer() {
  constexpr std::size_t kLargestTried = 16 * 1024;
  if constexpr (alignof(T) >= alignof(void*) && sizeof(T) <= kLargestTried &&
                std::is_trivially_copyable_v<T> && __is_literal_type(T) && !Complex<T>) {
    using Zeroes = std::array<unsigned char, sizeof(T)>;
    return !requires {
      typename Constant<(static_cast<void>(__builtin_bit_cast(T, Zeroes{})), true)>;
    };
  } else {
    return false;
  }
}

template <auto... Name, class... T>
constexpr bool any_may_hide_a_pointer(const Members<Member<Name, T>...>* /*members*/) {
  return (may_hide_a_pointer<T>() || ...);
}

template <class Whole>
constexpr bool is_plain() {
  using T = ElementOf<Whole>;
  if constexpr (Promised<T>) {
    return true;
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches that a type discards look alike.
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    return !std::is_pointer_v<T> && !std::is_reference_v<T> &&
           !std::is_member_function_pointer_v<T> && !std::is_null_pointer_v<T>;
  } else if constexpr (Transparent<T>) {
    return std::is_trivially_destructible_v<T> && all_plain(static_cast<FoundMembers<T>*>(nullptr));
  } else if constexpr (Aggregate<T>) {
    // No trial value finds a field that is a reference, but such a struct cannot be assigned.
    return std::is_trivially_destructible_v<T> && count_passing<T, IsNotPlain>() == 0 &&
           (std::is_copy_assignable_v<T> || !may_hide_a_pointer<T>());
  } else if constexpr (requires { wraps_plain(std::type_identity<T>{}); }) {
    return wraps_plain(std::type_identity<T>{});
  } else if constexpr (Listed<T>) {
    constexpr decltype(listed_members<T>())* kMembers = nullptr;
    return std::is_trivially_copyable_v<T> && all_plain(kMembers) &&
           (!may_hide_a_pointer<T>() || any_may_hide_a_pointer(kMembers));
  } else {
    return std::is_trivially_copyable_v<T> && !may_hide_a_pointer<T>();
  }
}

template <class T>
constexpr void check_fields();

/// The compiler's error shows these arguments, and so names the field. Before clang 15 only the
/// address is legible.
template <class Struct, FieldName Field, class FieldType, auto... Address>
constexpr void check_field() {
  if constexpr (!is_plain<FieldType>()) check_fields<ElementOf<FieldType>>();
  static_assert(is_plain<FieldType>(),
                "this field cannot be published: it is or may hold a pointer, or is not trivially "
                "copyable. Keep the data in the struct, as in an array of char. If its bytes are "
                "all that it needs, say so with LATCHBUS_PLAIN");
}

template <class T>
constexpr void check_fields() {
  if constexpr (Transparent<T>) {
    []<std::size_t... Index, class... Each>(const Places<Place<Index, Each>...>& /*all*/) {
      (check_field<T, kNameOf<T, Place<Index, Each>>, std::remove_const_t<Each>,
                   kAddressOf<T, Place<Index, Each>>>(),
       ...);
    }(places_in(unmade<T>.value));
  } else if constexpr (Listed<T>) {
    []<auto... Name, class... Each>(const Members<Member<Name, Each>...>& /*all*/) {
      (check_field<T, Name, Each>(), ...);
    }(listed_members<T>());
  }
}

/// Stops the compiler unless the type can be published.
template <class T>
constexpr bool check_publishable() {
  if constexpr (!is_plain<T>()) check_fields<ElementOf<T>>();
  static_assert(is_plain<T>(),
                "a published type must be trivially copyable and hold no pointer, or else be "
                "named by LATCHBUS_PLAIN");
  static_assert(!std::is_array_v<T>, "publish a std::array in place of a built-in array");
  static_assert(alignof(T) <= 64, "a published type can be aligned to 64 bytes at most");
  return true;
}

}  // namespace latchbus::detail::reflect
