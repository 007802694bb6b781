// Names one write of a key, the same on every bus that it reaches. The greater stamp wins.
#pragma once

#include <charconv>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/types.hpp>

#include "common/text.hpp"

namespace latchbus::mqtt {

struct Stamp {
  /// Nanoseconds since 1970, raised if need be to pass the stamp that the write replaced. So a
  /// write beats any that its machine had seen, whatever the clocks say. 0 means no write.
  std::uint64_t time_ns = 0;
  Hash hash = 0;  ///< Of the value, which settles a tie. 0 for an erase.

  friend auto operator<=>(const Stamp&, const Stamp&) = default;

  [[nodiscard]] bool is_erase() const { return time_ns != 0 && hash == 0; }

  [[nodiscard]] std::string text() const {
    return std::to_string(time_ns) + '-' + tools::hash_text(hash);
  }

  static std::optional<Stamp> parse(std::string_view text) {
    Stamp stamp;
    const char* const end = text.end();
    const auto time = std::from_chars(text.begin(), end, stamp.time_ns);
    if (time.ec != std::errc{} || end - time.ptr != 17 || *time.ptr != '-') return std::nullopt;
    // The upper half of the range is left for raising.
    if (stamp.time_ns == 0 || stamp.time_ns > INT64_MAX) return std::nullopt;
    if (std::from_chars(time.ptr + 1, end, stamp.hash, 16).ptr != end) return std::nullopt;
    return stamp;
  }
};

}  // namespace latchbus::mqtt
