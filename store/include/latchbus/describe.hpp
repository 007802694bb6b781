// Which types can be published, and how to name their fields.
#pragma once

#include <cstddef>
#include <type_traits>

#include <latchbus/detail/each_field.hpp>
#include <latchbus/detail/type_info.hpp>
#include <latchbus/schema.hpp>

/// Names up to 64 fields of a struct, for filters, key templates, Python and the tools. Write it
/// after the struct, in the same namespace: `LATCHBUS_DESCRIBE(Pose, x, y, theta);`
#define LATCHBUS_DESCRIBE(Type, ...)                                                      \
  template <class Described, class Visitor>                                               \
    requires std::is_same_v<Described, Type>                                              \
  constexpr bool latchbus_describe(const Described*, Visitor&& latchbus_visit) {          \
    LATCHBUS_EACH(LATCHBUS_VISIT_FIELD, __VA_ARGS__)                                      \
    /* Whether the list is known to be whole: the struct takes no further initialiser. */ \
    return std::is_aggregate_v<Described> &&                                              \
           !requires { Described{LATCHBUS_EACH(LATCHBUS_EMPTY_BRACES, __VA_ARGS__){}}; }; \
  }                                                                                       \
  static_assert(std::is_standard_layout_v<Type>, "a described struct needs a standard layout")

namespace latchbus {

/// A type that can cross between processes as its bytes. It must hold no pointers.
template <class T>
concept Publishable = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                      !std::is_array_v<T> && alignof(T) <= 64;

/// What a bus records of a type that is published on it.
template <Publishable T>
const Schema& schema_of() {
  return detail::type_info<T>()->schema;
}

}  // namespace latchbus
