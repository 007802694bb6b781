// Names one write of a key, the same on every bus that it reaches. The greater stamp wins.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::mqtt {

/// Times below this, which is 52 days into 1970, are for defaults: values that were written only if
/// the key was absent. So a default loses to every other write.
inline constexpr std::uint64_t kFirstWriteTime = std::uint64_t{1} << 52;

struct Stamp {
  /// Nanoseconds since 1970, raised if need be to pass the stamp that the write replaced. So a
  /// write beats any that its machine had seen, whatever the clocks say. 0 means no write.
  std::uint64_t time_ns = 0;
  Hash hash = 0;  ///< Of the value, which settles a tie. 0 for an erase.

  friend auto operator<=>(const Stamp&, const Stamp&) = default;

  [[nodiscard]] bool is_erase() const { return time_ns != 0 && hash == 0; }
  /// As an index lists it. More clients may read an index than a value, and a hash would let them
  /// guess a short one.
  [[nodiscard]] Stamp redacted() const { return {time_ns, hash != 0 ? Hash{1} : Hash{0}}; }

  [[nodiscard]] std::string text() const;
  static std::optional<Stamp> parse(std::string_view text);
};

/// The time of a stamp for a write made at `time`.
std::uint64_t write_time(Clock::time_point time);
/// The same for a default. The earlier of two defaults has the greater time.
std::uint64_t default_time(Clock::time_point time);

/// A stamp with that time, or else just late enough to beat `previous`.
Stamp stamp_after(const Stamp& previous, std::uint64_t time_ns, Hash hash);

}  // namespace latchbus::mqtt
