// Numbers, sizes and times, as people type and read them. Parsers throw `std::invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <latchbus/types.hpp>

namespace latchbus::tools {

std::uint64_t parse_number(std::string_view text);
std::int64_t parse_signed_number(std::string_view text);

/// Bytes, or a number with K, M, G or T and then optionally B or iB. All are powers of 1,024.
std::size_t parse_size(std::string_view text);

/// Seconds, or a number with ms, s, m, h or d. Too long a time to represent becomes `kForever`.
Duration parse_seconds(std::string_view text);

/// Such as "12 B" or "1.5 MiB".
std::string size_text(std::size_t bytes);

/// Such as "0.5", "980" or "1.2M".
std::string rate_text(double per_second);

/// In one unit, such as "12ms", "3.5s" or "2d".
std::string age_text(Duration age);

/// Such as "0.25", which is JSON too.
std::string seconds_text(Duration duration);

}  // namespace latchbus::tools
