// Reading option structs from callers that were built against another release's header.
//
// A struct only ever grows at its end, and 0 always means "as before". So a shorter one is filled
// up with zeroes, and a longer one is fine as long as what is unknown here is zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "call.hpp"

namespace latchbus::c {

void copy_options(const void* from, std::span<std::byte> into);

template <class Options>
Options read_options(const Options* from) {
  static_assert(std::has_unique_object_representations_v<Options>,
                "a later field could land in padding, which old callers need not have zeroed");
  Options options{};
  if (from != nullptr) copy_options(from, std::as_writable_bytes(std::span(&options, 1)));
  return options;
}

class Flags {
 public:
  /// Refuses bits above `highest`.
  Flags(std::uint64_t bits, std::uint64_t highest, std::string_view field = "flags");

  [[nodiscard]] bool has(std::uint64_t flag) const noexcept { return (bits_ & flag) != 0; }
  /// Empty if neither is given.
  [[nodiscard]] std::optional<bool> choice(std::uint64_t yes, std::uint64_t no) const;

 private:
  std::uint64_t bits_;
};

/// Empty for 0, and zero for LATCHBUS_NONE.
std::optional<std::int64_t> amount_option(std::int64_t amount, std::string_view field);

inline std::optional<Duration> duration_option(std::int64_t nanoseconds, std::string_view field) {
  const std::optional<std::int64_t> amount = amount_option(nanoseconds, field);
  return amount ? std::optional(Duration(*amount)) : std::nullopt;
}

inline std::optional<std::size_t> size_option(std::size_t size) {
  return size != 0 ? std::optional(size) : std::nullopt;
}

inline std::optional<std::string> text_option(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

PublisherOptions publisher_options_from(const latchbus_publisher_options& chosen);

// The other way, for the options in a report.

inline std::int64_t amount_field(std::optional<std::int64_t> amount) {
  return amount == 0 ? LATCHBUS_NONE : amount.value_or(0);
}

inline std::int64_t duration_field(std::optional<Duration> duration) {
  return duration ? amount_field(duration->count()) : 0;
}

}  // namespace latchbus::c
