// Finds the fields of an aggregate: trial initialisers count them, a structured binding gives their
// types and places, and the signature of a template on a field's address gives its name.
//
// A binding of the wrong length, or of a struct that cannot be bound, stops the compiler. So each
// obstacle is looked for first. Nothing here is promised.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/detail/reflect/arity.hpp>
#include <latchbus/detail/reflect/signature.hpp>

namespace latchbus::detail::reflect {

template <FieldName Name, class T>
struct Member {
  std::size_t offset;
};
template <class... Each>
struct Members : Each... {};
template <class... Each>
Members(Each...) -> Members<Each...>;

// Counting ----------------------------------------------------------------------------------------

struct AnyValue {
  template <class T>
  operator T&() const;
};
template <std::size_t>
using AnyValueAt = AnyValue;

template <class T, std::size_t... Before, std::size_t... After, class... Middle>
constexpr bool takes_values(std::index_sequence<Before...> /*before*/,
                            std::index_sequence<After...> /*after*/, Middle... /*middle*/) {
  return requires { T{AnyValueAt<Before>{}..., Middle{}..., AnyValueAt<After>{}...}; };
}

/// Whether the values go one to a field, and leave none out. Parentheses fill no array.
template <class T, std::size_t... Index>
constexpr bool takes_exactly(std::index_sequence<Index...> /*all*/) {
  return std::is_constructible_v<T, AnyValueAt<Index>...> &&
         requires { T{AnyValueAt<Index>{}...}; } &&
         !requires { T{AnyValueAt<Index>{}..., AnyValue{}}; } &&
         !requires { T{AnyValueAt<Index>{}..., {}}; };
}

template <class T>
concept TakesBraces = Arity<0>::kTakes<T>;

/// How many bases and fields an aggregate has, or 0 if that cannot be told.
template <class T, std::size_t Tried = 0>
constexpr std::size_t count_elements() {
  if constexpr (!TakesBraces<T>) {
    if constexpr (Tried == kMaxFoundFields || Tried == sizeof(T)) {
      return 0;
    } else if constexpr (takes_exactly<T>(std::make_index_sequence<Tried + 1>{})) {
      return Tried + 1;
    } else {
      return count_elements<T, Tried + 1>();
    }
  } else {
    if constexpr (Tried < kMaxFoundFields) {
      if constexpr (Arity<Tried + 1>::template kTakes<T>) return count_elements<T, Tried + 1>();
    }
    return Arity<Tried>::template kTakes<T, AnyValue> ? 0 : Tried;
  }
}

template <class T>
inline constexpr std::size_t kElementCount = count_elements<T>();

// Looking at one element --------------------------------------------------------------------------

template <class T>
concept CopiedOnlyIfMutable =
    std::is_constructible_v<T, T&> && !std::is_constructible_v<T, const T&>;

/// The type of an anonymous union or struct. g++ 12 gives it no destructor, g++ 15 gives it a copy
/// constructor that takes no constant, and clang says so.
template <class T>
constexpr bool is_anonymous() {
  if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
    constexpr std::string_view kName = signature_naming<T>();
    constexpr std::size_t kLast = kName.rfind("::");
    if constexpr (kName.find("<unnamed ") != std::string_view::npos) {
      if (CopiedOnlyIfMutable<T>) return true;
    }
    return !requires(T& object) { object.~T(); } ||
           (kLast != std::string_view::npos && kName.substr(kLast).starts_with("::(anonymous "));
  } else {
    return false;
  }
}

template <class Test>
struct OnlyValue {
  template <class T>
    requires(Test::template holds<T>())
  operator T() const;
};

/// The private conversion keeps the compiler from trying the element's own first field instead.
template <class Test>
struct OtherValue {
  template <class T>
    requires(!Test::template holds<T>() && !is_anonymous<T>())
  operator T() const;

 private:
  template <class T>
    requires(Test::template holds<T>())
  operator T() const;
};

template <class T, std::size_t Index, class Value>
constexpr bool element_takes() {
  if constexpr (TakesBraces<T>) {
    return Arity<Index>::template kTakes<T, Value>;
  } else {
    return takes_values<T>(std::make_index_sequence<Index>{},
                           std::make_index_sequence<kElementCount<T> - Index - 1>{}, Value{});
  }
}

template <class T, std::size_t Index, class Test>
constexpr bool element_passes() {
  if constexpr (element_takes<T, Index, OnlyValue<Test>>()) {
    return !element_takes<T, Index, OtherValue<Test>>();  // A constructor might take anything.
  } else {
    return false;
  }
}

/// How many of an aggregate's bases and fields have a type for which `Test::holds`.
template <class T, class Test>
constexpr std::size_t count_passing() {
  return []<std::size_t... Index>(std::index_sequence<Index...>) {
    return (std::size_t{0} + ... + std::size_t{element_passes<T, Index, Test>()});
  }(std::make_index_sequence<kElementCount<T>>{});
}

template <class Derived>
struct IsEmptyBaseOf {
  template <class T>
  static constexpr bool holds() {
    return std::is_base_of_v<T, Derived> && std::is_empty_v<T>;
  }
};

template <class Derived>
struct PreventsBinding {
  template <class T>
  static constexpr bool holds() {
    return (std::is_base_of_v<T, Derived> && !std::is_empty_v<T>) || is_anonymous<T>();
  }
};

// Binding -----------------------------------------------------------------------------------------

/// Gives fields constant addresses, with no `T` ever made.
template <class T, bool = std::is_trivially_destructible_v<T>>
union Unmade {
  char nothing = 0;
  T value;
  constexpr Unmade() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
};
template <class T>
union Unmade<T, false> {
  char nothing = 0;
  T value;
  constexpr Unmade() {}   // NOLINT(modernize-use-equals-default)
  constexpr ~Unmade() {}  // NOLINT(modernize-use-equals-default)
};
template <class T>
inline constinit Unmade<T> unmade;

template <class T>
inline constexpr std::size_t kFieldCount = kElementCount<T> - count_passing<T, IsEmptyBaseOf<T>>();

template <class T>
constexpr auto places_in(const T& object) {
  return Arity<kFieldCount<T>>::places_in(object);
}

template <auto>
struct Constant;

template <class T>
concept Aggregate = std::is_aggregate_v<T> && !std::is_array_v<T> && kElementCount<T> != 0;

/// An aggregate whose fields are found with no help.
template <class T>
concept Transparent =
    std::is_class_v<T> && Aggregate<T> && !requires { std::tuple_size<T>::value; } &&
    count_passing<T, PreventsBinding<T>>() == 0 && kFieldCount<T> != 0 &&
    requires { typename Constant<places_in(unmade<T>.value)>; };

template <auto Address>
consteval auto name_at() {
  constexpr std::string_view kName = last_word(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__);
  return FieldName<kName.size() + 1>(kName);
}

template <class T, class Which>
inline constexpr Which kAddressOf = places_in(unmade<T>.value);
template <class T, class Which>
inline constexpr auto kNameOf = name_at<kAddressOf<T, Which>>();

/// Only the object's address is used.
template <Transparent T>
auto found_members(const T& object) noexcept {
  const auto address = [](const auto* place) {
    return reinterpret_cast<const volatile char*>(place);
  };
  return [&]<std::size_t... Index, class... Each>(const Places<Place<Index, Each>...>& all) {
    return Members{Member<kNameOf<T, Place<Index, Each>>, Each>{
        static_cast<std::size_t>(address(static_cast<const Place<Index, Each>&>(all).pointer) -
                                 address(__builtin_addressof(object)))}...};
  }(places_in(object));
}

/// A struct that has `LATCHBUS_DESCRIBE`.
template <class T>
concept Listed = requires(const T* none) { latchbus_describe(none); };

template <Listed T>
constexpr auto listed_members() noexcept {
  return latchbus_describe(static_cast<const T*>(nullptr));
}

}  // namespace latchbus::detail::reflect
