// Content filters, such as "symbol == 'INTC' and price > 50", and the events that they test.
//
// A test holds only if its attribute is present and of the same kind as its value: number, string
// or boolean. That goes for `!=` and `not in` too. A leading `not` is plain negation, so with no
// `x`, `x != 1` is false and `not x == 1` is true. NaN differs from every number, and is neither
// above nor below any. Numbers are compared exactly, whatever their types.
// docs/filters.md has the whole language.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/schema.hpp>

namespace latchbus {

namespace detail {
class EventState;
struct FilterAccess;
struct ParsedFilter;
}  // namespace detail

inline constexpr std::size_t kMaxFilterBytes = 65536;
inline constexpr std::size_t kMaxFilterDepth = 64;  ///< Of parentheses and `not`.
/// A filter is multiplied out into alternatives, each of them an `and` of tests. These bound the
/// alternatives, and the tests in all of them together, with each item of an `in` counted as one.
inline constexpr std::size_t kMaxFilterAlternatives = 1024;
inline constexpr std::size_t kMaxFilterTests = 65536;

/// A name's number in the `Event` that gave it out. It saves looking the name up.
enum class Attribute : std::uint32_t {};

/// A boolean, a number or a string, on its way into an `Event`.
class Scalar {
 public:
  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8 && !std::same_as<T, char>)
  Scalar(T value) noexcept {
    if constexpr (std::same_as<T, bool>) {
      kind_ = FieldKind::boolean;
      integer_ = value ? 1 : 0;
    } else if constexpr (std::floating_point<T>) {
      kind_ = FieldKind::floating;
      floating_ = value;
    } else {
      kind_ = std::is_signed_v<T> ? FieldKind::signed_integer : FieldKind::unsigned_integer;
      integer_ = static_cast<std::uint64_t>(+value);
    }
  }
  Scalar(const std::convertible_to<std::string_view> auto& text) noexcept : text_(text) {}

 private:
  friend struct detail::FilterAccess;

  FieldKind kind_ = FieldKind::character;
  std::uint64_t integer_ = 0;
  double floating_ = 0;
  std::string_view text_;
};

/// The attributes that filters test: set one by one, or read from JSON or from a struct.
///
/// Keep one and fill it again and again. It remembers each name that it has met and where to find
/// it, reads only the attributes that filters have asked for, and soon stops allocating. Matching
/// works inside it, so one thread at a time uses it. Once moved from, it may only be assigned to.
class LATCHBUS_API Event {
 public:
  Event();
  /// An event that can also `read_struct`. Throws as `validate_schema` does.
  explicit Event(const Schema& schema);
  Event(Event&&) noexcept;
  Event& operator=(Event&&) noexcept;
  ~Event();

  /// The number stays good for as long as this event lives.
  [[nodiscard]] Attribute attribute(std::string_view name);

  /// Strings are copied. What is set hides an attribute of that name that was read.
  Event& set(std::string_view name, const Scalar& value);
  Event& set(Attribute attribute, const Scalar& value);

  /// Leaves every attribute absent.
  void clear() noexcept;

  /// Replaces the attributes with the members of a JSON object, named as in `a.b` and `list[2]`.
  /// A `null` is absent. Returns false, and leaves no attributes, if `text` is not a JSON object.
  /// It also takes `NaN`, `Infinity`, numbers of any size, and strings that are not UTF-8.
  /// Throws `Errc::invalid_argument` unless `can_read_json()`.
  bool read_json(std::string_view text);
  /// False in a library that was built with `LATCHBUS_JSON=OFF`.
  [[nodiscard]] static bool can_read_json() noexcept;

  /// Replaces the attributes with the fields of a struct. The bytes are not copied, and must stay
  /// as they are while the event is matched. Throws `Errc::type_mismatch` unless the event has a
  /// schema of their size.
  void read_struct(std::span<const std::byte> bytes);

 private:
  friend struct detail::FilterAccess;

  std::unique_ptr<detail::EventState> state_;
};

/// A parsed filter. It never changes, is cheap to copy, and may be shared between threads.
class LATCHBUS_API Filter {
 public:
  /// Throws `Errc::invalid_argument`, naming the column, for bad syntax or a limit that is passed.
  explicit Filter(std::string_view text);
  // Moving copies, so that no filter is ever empty.
  Filter(const Filter&) = default;
  Filter& operator=(const Filter&) = default;
  ~Filter() = default;

  [[nodiscard]] const std::string& text() const noexcept;
  /// The names that it uses, each once, in the order in which they first appear.
  [[nodiscard]] std::span<const std::string> attributes() const noexcept;

  /// Looks its names up on each call. A `FilterIndex` does not, even for one filter.
  [[nodiscard]] bool matches(Event& event) const;

  /// Throws `Errc::invalid_argument`, naming the field and the type, if the filter uses a field
  /// that `schema` lacks, or compares one with the wrong kind of value.
  void check(const Schema& schema) const;

 private:
  friend struct detail::FilterAccess;

  std::shared_ptr<const detail::ParsedFilter> parsed_;
};

}  // namespace latchbus
