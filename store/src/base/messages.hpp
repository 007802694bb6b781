// The pieces that error messages are made of.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include <latchbus/error.hpp>
#include <latchbus/types.hpp>

namespace latchbus::detail {

template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Errc code, const Parts&... parts) {
  throw Error(code, join(parts...));
}

/// Throws for a failed system call, with the remedy if that `errno` has a usual one.
[[noreturn]] void fail_system(int error_number, const std::string& action);

/// In quotes, with control characters escaped, and cut short if it is long.
std::string in_quotes(std::string_view text);

/// Such as "96 bytes" or "1.2 MiB".
std::string in_units(std::uint64_t bytes);

/// Such as "0.25 s".
std::string in_seconds(Duration time);

}  // namespace latchbus::detail
