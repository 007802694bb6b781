// Which types can be published, and how their fields get names.
//
// A plain aggregate, such as `struct Pose { double x, y, theta; };`, needs nothing from here: its
// fields are found by themselves. The macros are for other types.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include <latchbus/detail/each_field.hpp>
#include <latchbus/detail/reflect/padding.hpp>
#include <latchbus/detail/reflect/plain.hpp>
#include <latchbus/detail/type_info.hpp>
#include <latchbus/schema.hpp>

/// Names up to 64 public fields of a struct that has a constructor, a base class with fields, a
/// bit-field or an anonymous union. Write it after the struct, in the same namespace:
/// `LATCHBUS_DESCRIBE(Pose, x, y, theta);`
// clang-format off
#define LATCHBUS_DESCRIBE(Type, ...)                                                          \
  _Pragma("GCC diagnostic push")                                                              \
  _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"")                                    \
  template <class Described>                                                                  \
    requires std::is_same_v<Described, Type>                                                  \
  constexpr auto latchbus_describe(const Described*) {                                        \
    return ::latchbus::detail::reflect::Members{LATCHBUS_EACH(LATCHBUS_MEMBER, __VA_ARGS__)}; \
  }                                                                                           \
  _Pragma("GCC diagnostic pop")                                                               \
  static_assert(!std::is_polymorphic_v<Type>, "a described struct can have no virtual function")
// clang-format on

/// Names enumerators that are not found by themselves: those outside -128 to 1023 that are not
/// powers of two. In the enumeration's namespace: `LATCHBUS_DESCRIBE_ENUM(Baud, slow, fast);`
#define LATCHBUS_DESCRIBE_ENUM(Type, ...)                                  \
  template <class Described>                                               \
    requires std::is_same_v<Described, Type>                               \
  constexpr auto latchbus_enumerators(const Described*) {                  \
    return std::array{LATCHBUS_EACH(LATCHBUS_ENUMERATOR_OF, __VA_ARGS__)}; \
  }                                                                        \
  static_assert(std::is_enum_v<Type>, "LATCHBUS_DESCRIBE_ENUM takes an enumeration")

/// Promises that a copy of a type's bytes is a whole value in any process, where the compiler
/// cannot tell. A second type, of the same size, says how to show it. Write it outside any
/// namespace: `LATCHBUS_PLAIN(Eigen::Vector3d, double[3]);`
#define LATCHBUS_PLAIN(...)                                      \
  template <>                                                    \
  struct latchbus::detail::reflect::PlainLayout<                 \
      latchbus::detail::reflect::Promise<__VA_ARGS__>::Promised> \
      : latchbus::detail::reflect::Promise<__VA_ARGS__> {}

/// Lets other versions of a struct convert to this one, by field name, and lets them share a key.
/// A field that the other lacks keeps the value that it has in `Type{}`. Write it after the struct
/// and any `LATCHBUS_DESCRIBE`, before the type's first use: `LATCHBUS_EVOLVES(Gains);`
#define LATCHBUS_EVOLVES(...)                                          \
  template <class Evolving>                                            \
    requires std::is_same_v<Evolving, __VA_ARGS__>                     \
  constexpr bool latchbus_evolves(const Evolving*, ::LatchbusGlobal) { \
    return true;                                                       \
  }                                                                    \
  static_assert(::latchbus::detail::check_evolving<__VA_ARGS__>())

namespace latchbus {

/// A type that can cross between processes as its bytes: it is trivially copyable and holds no
/// pointer, or else `LATCHBUS_PLAIN` vouches for the parts that are not.
template <class T>
concept Publishable = !std::is_array_v<T> && alignof(T) <= 64 && detail::reflect::is_plain<T>();

/// What a bus records of a type that is published on it.
template <class T>
const Schema& schema_of() {
  return detail::type_info<T>()->schema;
}

}  // namespace latchbus
