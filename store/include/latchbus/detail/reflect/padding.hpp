// Zeroes a value's padding, so that equal values have equal hashes, and nothing that lay on the
// stack is published. Nothing here is promised.
#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

#include <latchbus/detail/reflect/aggregate.hpp>
#include <latchbus/detail/reflect/plain.hpp>

namespace latchbus::detail::reflect {

/// An x87 `long double` uses 10 of its 16 bytes.
template <class T>
concept PaddedFloat =
    std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;

template <class Whole>
constexpr bool has_gaps() {
  using T = ElementOf<Whole>;
  if constexpr (Transparent<T>) {
    return []<auto... Name, class... Each>(const Members<Member<Name, Each>...>* /*members*/) {
      const auto bytes = []<class Field>(std::type_identity<Field> /*type*/) -> std::size_t {
        if constexpr (Hollow<Field>) {
          return 0;
        } else {
          return has_gaps<Field>() ? 0 : sizeof(Field);
        }
      };
      return (bytes(std::type_identity<Each>{}) + ...) != sizeof(T);
    }(static_cast<FoundMembers<T>*>(nullptr));
  } else {
    return PaddedFloat<T>;
  }
}

/// False unless it is sure, which it is not of a class whose fields cannot be found.
template <class Whole>
constexpr bool has_no_padding() {
  using T = ElementOf<Whole>;
  if constexpr (std::has_unique_object_representations_v<T>) {
    return true;
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches that a type discards look alike.
  } else if constexpr (Transparent<T>) {
    return !has_gaps<T>() &&
           []<auto... Name, class... Each>(const Members<Member<Name, Each>...>* /*members*/) {
             return (has_no_padding<Each>() && ...);
           }(static_cast<FoundMembers<T>*>(nullptr));
  } else {
    return std::is_floating_point_v<T> && !PaddedFloat<T>;
  }
}

/// Zeroes the gap before each number or opaque class in a field, from `end`, where the one before
/// it ended. A struct's last gap is left for later, since `[[no_unique_address]]` may fill it.
template <class Whole>
void clear_gaps_before(std::byte* field, std::byte*& end) noexcept {
  using T = ElementOf<Whole>;
  if constexpr (Hollow<Whole>) {
    return;
  } else if constexpr (!has_gaps<T>()) {
    if (end < field) std::memset(end, 0, static_cast<std::size_t>(field - end));
    end = field + sizeof(Whole);
  } else {
    for (std::byte* object = field; object != field + sizeof(Whole); object += sizeof(T)) {
      if constexpr (PaddedFloat<T>) {
        clear_gaps_before<std::byte[10]>(object, end);
      } else {
        [&]<auto... Name, class... Each>(const Members<Member<Name, Each>...>& members) {
          (clear_gaps_before<Each>(object + Member<Name, Each>(members).offset, end), ...);
        }(found_members(*reinterpret_cast<const T*>(object)));
      }
    }
  }
}

/// Zeroes the gaps between the fields that can be found.
template <class T>
void clear_gaps(std::byte* object) noexcept {
  std::byte* end = object;
  clear_gaps_before<T>(object, end);
  std::memset(end, 0, static_cast<std::size_t>(object + sizeof(T) - end));
}

template <class T>
void clear_padding(T* object) noexcept {
#if __has_builtin(__builtin_clear_padding)
  if constexpr (std::is_trivially_copyable_v<T>) return __builtin_clear_padding(object);
#endif
  clear_gaps<T>(reinterpret_cast<std::byte*>(object));
}

}  // namespace latchbus::detail::reflect
