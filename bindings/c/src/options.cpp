#include "options.hpp"

#include <algorithm>
#include <cstring>

#include "base/messages.hpp"

namespace latchbus::c {

using detail::fail;

void copy_options(const void* from, std::span<std::byte> into) {
  constexpr std::size_t kMaxBytes = 4096;
  std::size_t size = 0;
  std::memcpy(&size, from, sizeof(size));
  if (size < sizeof(size) || size > kMaxBytes || size % sizeof(size) != 0) {
    fail(Errc::invalid_argument, "the options' struct_size is ", size,
         ". Set it to the struct's sizeof, as LATCHBUS_OPTIONS does");
  }
  const std::span<const std::byte> bytes = bytes_of(from, size);
  const std::size_t known = std::min(size, into.size());
  if (std::ranges::any_of(bytes.subspan(known),
                          [](std::byte byte) { return byte != std::byte{}; })) {
    fail(Errc::incompatible, "the options set a field that latchbus ", latchbus_version(),
         " does not have. Run with the release that the program was built for");
  }
  std::memcpy(into.data(), bytes.data(), known);
}

Flags::Flags(std::uint64_t bits, std::uint64_t highest, std::string_view field) : bits_(bits) {
  if (bits >= highest * 2) {
    fail(Errc::incompatible, field, " is ", bits, ", which has a bit that latchbus ",
         latchbus_version(), " does not know there");
  }
}

std::optional<bool> Flags::choice(std::uint64_t yes, std::uint64_t no) const {
  if (has(yes) && has(no)) {
    fail(Errc::invalid_argument, "the flags ", yes, " and ", no, " are opposites. Give one");
  }
  return has(yes | no) ? std::optional(has(yes)) : std::nullopt;
}

std::optional<std::int64_t> amount_option(std::int64_t amount, std::string_view field) {
  if (amount == 0) return std::nullopt;
  if (amount == LATCHBUS_NONE) return 0;
  if (amount < 0) fail(Errc::invalid_argument, field, " is ", amount, ", below zero");
  return amount;
}

PublisherOptions publisher_options_from(const latchbus_publisher_options& chosen) {
  const Flags flags(chosen.flags, LATCHBUS_PUBLISHER_DEFER_WAKES);
  PublisherOptions options;
  options.exclusive = flags.has(LATCHBUS_PUBLISHER_EXCLUSIVE);
  options.backpressure = flags.has(LATCHBUS_PUBLISHER_BACKPRESSURE);
  options.backpressure_timeout =
      duration_option(chosen.backpressure_timeout_ns, "backpressure_timeout_ns")
          .value_or(options.backpressure_timeout);
  options.eager_hash = flags.has(LATCHBUS_PUBLISHER_EAGER_HASH);
  options.skip_unchanged = flags.has(LATCHBUS_PUBLISHER_SKIP_UNCHANGED);
  options.defer_wakes = flags.has(LATCHBUS_PUBLISHER_DEFER_WAKES);
  return options;
}

}  // namespace latchbus::c
