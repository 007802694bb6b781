// Finds an enumeration's names by trying values: the signature of a template on a value ends in the
// value's name if it has one, and otherwise in its number. Nothing here is promised.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/detail/reflect/signature.hpp>

// An enumeration with no fixed underlying type has only the values that its enumerators' bits can
// make. Up to clang 19, trying another is a warning, and later it is a failed substitution.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#ifdef __clang__
#if __has_warning("-Wenum-constexpr-conversion")
#pragma clang diagnostic ignored "-Wenum-constexpr-conversion"
#endif
#endif

namespace latchbus::detail::reflect {

template <class Enum>
struct Named {
  std::string_view name;
  Enum value;
};

template <auto Value>
constexpr auto enumerator_name() {  // g++ would add a named result type to the signature.
  const std::string_view word = last_word(__PRETTY_FUNCTION__, sizeof __PRETTY_FUNCTION__);
  const char before = *(word.data() - 1);  // As in "= Mode::idle", "= idle" or "= (Mode)7".
  return word[0] > '9' && (before == ':' || before == ' ') ? word : std::string_view();
}

/// The values that are tried: these, and each higher power of two.
inline constexpr std::int64_t kLowestTried = -128;
inline constexpr std::int64_t kHighestTried = 1023;

template <class Enum>
constexpr auto tried_values() {
  using Number = std::underlying_type_t<Enum>;
  using Limits = std::numeric_limits<Number>;
  constexpr int kRunBits = 10;
  constexpr std::int64_t kFirst = Limits::is_signed ? kLowestTried : 0;
  constexpr std::int64_t kLast = Limits::digits > kRunBits ? kHighestTried : Limits::max();
  constexpr int kHigherBits = Limits::digits > kRunBits ? Limits::digits - kRunBits : 0;
  std::array<Number, static_cast<std::size_t>(kLast - kFirst + 1 + kHigherBits)> values{};
  std::size_t count = 0;
  for (std::int64_t value = kFirst; value <= kLast; ++value) {
    values[count++] = static_cast<Number>(value);
  }
  for (int bit = kRunBits; bit < Limits::digits; ++bit) {
    values[count++] = static_cast<Number>(std::uint64_t{1} << bit);
  }
  return values;
}

template <class Enum, auto Number, Enum Value = static_cast<Enum>(Number)>
constexpr Named<Enum> try_value(int /*preferred*/) {
  return {enumerator_name<Value>(), Value};
}
template <class Enum, auto Number>
constexpr Named<Enum> try_value(long /*otherwise*/) {
  return {};
}

template <class Enum>
consteval auto found_enumerators() {
  constexpr auto kTried = []<std::size_t... Index>(std::index_sequence<Index...>) {
    constexpr auto kValues = tried_values<Enum>();
    return std::array<Named<Enum>, sizeof...(Index)>{try_value<Enum, kValues[Index]>(0)...};
  }(std::make_index_sequence<tried_values<Enum>().size()>{});
  constexpr std::size_t kCount = [](const auto& tried) {
    std::size_t count = 0;
    for (const Named<Enum>& each : tried) count += each.name.empty() ? 0U : 1U;
    return count;
  }(kTried);
  std::array<Named<Enum>, kCount> found{};
  std::size_t count = 0;
  for (const Named<Enum>& each : kTried) {
    if (!each.name.empty()) found.data()[count++] = each;
  }
  return found;
}

template <class Enum>
constexpr auto enumerators_of() {
  if constexpr (requires(const Enum* none) { latchbus_enumerators(none); }) {
    return latchbus_enumerators(static_cast<const Enum*>(nullptr));
  } else if constexpr (std::is_same_v<Enum, std::byte>) {
    return std::array<Named<Enum>, 0>{};
  } else {
    return found_enumerators<Enum>();
  }
}

}  // namespace latchbus::detail::reflect

#pragma GCC diagnostic pop
