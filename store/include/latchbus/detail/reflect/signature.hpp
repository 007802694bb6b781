// Reads names out of `__PRETTY_FUNCTION__` at compile time. Nothing here is promised.
#pragma once

#include <cstddef>
#include <string_view>

namespace latchbus::detail::reflect {

/// g++ gives "f() [with T = Pose]", and clang "f() [T = Pose]".
template <class T>
constexpr const char* signature_naming() {
  return __PRETTY_FUNCTION__;
}

constexpr bool is_part_of_a_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '$' ||
         static_cast<unsigned char>(letter) > 127;
}

/// The last name or number in a signature: "x" in "f() [V = {&fake.value.x}]".
constexpr std::string_view last_word(const char* signature, std::size_t size) {
  std::size_t end = size;
  while (!is_part_of_a_name(signature[end - 1])) --end;
  std::size_t start = end;
  while (is_part_of_a_name(signature[start - 1])) --start;
  return {signature + start, end - start};
}

/// A name as a template's argument, so that the compiler's errors show it.
template <std::size_t Size>
struct FieldName {
  constexpr FieldName(const char (&name)[Size]) : FieldName(std::string_view(name, Size - 1)) {}
  constexpr explicit FieldName(std::string_view name) {
    for (std::size_t at = 0; at + 1 < Size; ++at) text[at] = name[at];
  }

  char text[Size]{};
};

}  // namespace latchbus::detail::reflect
