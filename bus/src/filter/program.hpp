// A few small filters, compiled for one struct, in a form that publishers run from shared memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include <latchbus/filter.hpp>
#include <latchbus/schema.hpp>

#include "filter/field_access.hpp"

namespace latchbus::detail {

/// All zeroes is a program that matches nothing.
struct FilterProgram {
  static constexpr std::size_t kMaxSteps = 26;
  static constexpr std::size_t kTailBytes = 184;
  /// A jump past the last step ends the run, and matches only if it is to here.
  static constexpr std::uint8_t kAccept = 255;

  /// Asks whether a field lies in one range. Jumps go forwards only.
  struct Step {
    std::uint64_t low_key;
    std::uint64_t high_key;  ///< Just past the range, or `kAbsentKey` if it has no end.
    std::uint32_t offset;
    std::uint32_t size;
    FieldType type;
    std::uint8_t if_inside;
    std::uint8_t if_outside;
    std::uint8_t tails_start;  ///< The low end's tail, and then the high end's.
    std::uint8_t low_tail_size;
    std::uint8_t high_tail_size;
    std::array<std::uint8_t, 2> reserved;
  };

  /// Nothing if they do not fit. A comparison, a `between`, a prefix or an item of an `in` takes a
  /// step, and a `!=` or a `not` two. A field that the schema lacks is absent.
  static std::optional<FilterProgram> compile(std::span<const Filter> filters,
                                              const Schema& schema);

  /// Whether any of the filters matches the struct. Whatever the program's bytes are, this ends,
  /// and reads nothing outside them and `bytes`.
  [[nodiscard]] bool matches(std::span<const std::byte> bytes) const noexcept;

  std::uint8_t first_step;
  std::uint8_t step_count;
  std::array<std::uint8_t, 6> reserved;
  std::array<Step, kMaxSteps> steps;
  std::array<char, kTailBytes> tails;
};
static_assert(sizeof(FilterProgram) == 1024 && sizeof(FilterProgram::Step) == 32,
              "shared layout changed: raise kLayoutVersion");
static_assert(std::is_trivial_v<FilterProgram> &&
              std::has_unique_object_representations_v<FilterProgram>);

}  // namespace latchbus::detail
