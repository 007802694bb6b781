// For each number of fields, what C++20 can only say with that many names or initialisers written
// out. Nothing here is promised.
#pragma once

#include <cstddef>
#include <utility>

namespace latchbus::detail::reflect {

inline constexpr std::size_t kMaxFoundFields = 128;

template <std::size_t Index, class T>
struct Place {
  T* pointer;
};
template <class... Each>
struct Places : Each... {};

template <std::size_t... Index, class... T>
constexpr Places<Place<Index, T>...> places(std::index_sequence<Index...> /*all*/, T*... pointers) {
  return {{pointers}...};
}

/// `kTakes`: whether an aggregate takes `Count` empty braces, and then `More`. Unlike a value, a
/// pair of braces fills a whole array, so there is one for each field.
/// `places_in`: the addresses of its `Count` fields. With a bit-field they are no constants.
template <std::size_t Count>
struct Arity;

template <>
struct Arity<0> {
  template <class T, class... More>
  static constexpr bool kTakes = requires { T{More{}...}; };
};

#ifdef __clang__
// Before clang 16, a `requires` cannot name a binding. Here a bit-field binds to a temporary.
template <class... T>
constexpr auto places_of(const T&... fields) {
  return places(std::index_sequence_for<T...>{}, __builtin_addressof(fields)...);
}
#define LATCHBUS_RETURN_PLACES(eights, ones) \
  return places_of(LATCHBUS_LIST(LATCHBUS_NAME, eights, ones) last);
#else
// With g++, a field of a packed struct would bind to a temporary too.
#define LATCHBUS_RETURN_PLACES(eights, ones)                                                \
  if constexpr (requires { LATCHBUS_LIST(LATCHBUS_HAS_SIZE, eights, ones) sizeof last; }) { \
    return places(std::make_index_sequence<8 * (eights) + (ones) + 1>{},                    \
                  LATCHBUS_LIST(LATCHBUS_ADDRESS, eights, ones) __builtin_addressof(last)); \
  }
#endif

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists.
#define LATCHBUS_NAME(name) name,
#define LATCHBUS_BRACES(name) {},
#define LATCHBUS_HAS_SIZE(name) sizeof name;
#define LATCHBUS_ADDRESS(name) __builtin_addressof(name),

// Lists of 0 to 7 names, and of 0 to 15 groups of eight.
#define LATCHBUS_ONES_0(f, p)
#define LATCHBUS_ONES_1(f, p) f(p##0)
#define LATCHBUS_ONES_2(f, p) LATCHBUS_ONES_1(f, p) f(p##1)
#define LATCHBUS_ONES_3(f, p) LATCHBUS_ONES_2(f, p) f(p##2)
#define LATCHBUS_ONES_4(f, p) LATCHBUS_ONES_3(f, p) f(p##3)
#define LATCHBUS_ONES_5(f, p) LATCHBUS_ONES_4(f, p) f(p##4)
#define LATCHBUS_ONES_6(f, p) LATCHBUS_ONES_5(f, p) f(p##5)
#define LATCHBUS_ONES_7(f, p) LATCHBUS_ONES_6(f, p) f(p##6)
#define LATCHBUS_EIGHT(f, p) LATCHBUS_ONES_7(f, p) f(p##7)
#define LATCHBUS_EIGHTS_0(f)
#define LATCHBUS_EIGHTS_1(f) LATCHBUS_EIGHTS_0(f) LATCHBUS_EIGHT(f, a)
#define LATCHBUS_EIGHTS_2(f) LATCHBUS_EIGHTS_1(f) LATCHBUS_EIGHT(f, b)
#define LATCHBUS_EIGHTS_3(f) LATCHBUS_EIGHTS_2(f) LATCHBUS_EIGHT(f, c)
#define LATCHBUS_EIGHTS_4(f) LATCHBUS_EIGHTS_3(f) LATCHBUS_EIGHT(f, d)
#define LATCHBUS_EIGHTS_5(f) LATCHBUS_EIGHTS_4(f) LATCHBUS_EIGHT(f, e)
#define LATCHBUS_EIGHTS_6(f) LATCHBUS_EIGHTS_5(f) LATCHBUS_EIGHT(f, g)
#define LATCHBUS_EIGHTS_7(f) LATCHBUS_EIGHTS_6(f) LATCHBUS_EIGHT(f, h)
#define LATCHBUS_EIGHTS_8(f) LATCHBUS_EIGHTS_7(f) LATCHBUS_EIGHT(f, i)
#define LATCHBUS_EIGHTS_9(f) LATCHBUS_EIGHTS_8(f) LATCHBUS_EIGHT(f, j)
#define LATCHBUS_EIGHTS_10(f) LATCHBUS_EIGHTS_9(f) LATCHBUS_EIGHT(f, k)
#define LATCHBUS_EIGHTS_11(f) LATCHBUS_EIGHTS_10(f) LATCHBUS_EIGHT(f, m)
#define LATCHBUS_EIGHTS_12(f) LATCHBUS_EIGHTS_11(f) LATCHBUS_EIGHT(f, n)
#define LATCHBUS_EIGHTS_13(f) LATCHBUS_EIGHTS_12(f) LATCHBUS_EIGHT(f, o)
#define LATCHBUS_EIGHTS_14(f) LATCHBUS_EIGHTS_13(f) LATCHBUS_EIGHT(f, p)
#define LATCHBUS_EIGHTS_15(f) LATCHBUS_EIGHTS_14(f) LATCHBUS_EIGHT(f, q)

#define LATCHBUS_ARITY(eights, ones)                                                        \
  template <>                                                                               \
  struct Arity<8 * eights + ones + 1> {                                                     \
    template <class T, class... More>                                                       \
    static constexpr bool kTakes =                                                          \
        requires { T{LATCHBUS_LIST(LATCHBUS_BRACES, eights, ones) {}, More{}...}; };        \
    template <class T>                                                                      \
    static constexpr auto places_in(const T& object) {                                      \
      const auto& [LATCHBUS_LIST(LATCHBUS_NAME, eights, ones) last] = object;               \
      LATCHBUS_RETURN_PLACES(eights, ones)                                                  \
    }                                                                                       \
  };
#define LATCHBUS_LIST(f, eights, ones) LATCHBUS_EIGHTS_##eights(f) LATCHBUS_ONES_##ones(f, z)
#define LATCHBUS_ARITIES(eights)                                                            \
  LATCHBUS_ARITY(eights, 0) LATCHBUS_ARITY(eights, 1) LATCHBUS_ARITY(eights, 2)             \
  LATCHBUS_ARITY(eights, 3) LATCHBUS_ARITY(eights, 4) LATCHBUS_ARITY(eights, 5)             \
  LATCHBUS_ARITY(eights, 6) LATCHBUS_ARITY(eights, 7)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Waddress-of-packed-member"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
LATCHBUS_ARITIES(0) LATCHBUS_ARITIES(1) LATCHBUS_ARITIES(2) LATCHBUS_ARITIES(3)
LATCHBUS_ARITIES(4) LATCHBUS_ARITIES(5) LATCHBUS_ARITIES(6) LATCHBUS_ARITIES(7)
LATCHBUS_ARITIES(8) LATCHBUS_ARITIES(9) LATCHBUS_ARITIES(10) LATCHBUS_ARITIES(11)
LATCHBUS_ARITIES(12) LATCHBUS_ARITIES(13) LATCHBUS_ARITIES(14) LATCHBUS_ARITIES(15)
#pragma GCC diagnostic pop
// clang-format on

}  // namespace latchbus::detail::reflect
