#include <array>
#include <cerrno>
#include <system_error>

#include "base/messages.hpp"
#include "base/module.hpp"

namespace latchbus {
namespace {

/// The library's code runs as threads exit and in threads of its own, and the objects that it makes
/// may pass to the host or to another plugin. So a plugin that has it must never be unloaded. This
/// is here because every use of the library links this file.
[[maybe_unused]] const bool stays_loaded = detail::keep_module_loaded(&stays_loaded);

}  // namespace

std::string_view to_string(Errc code) noexcept {
  constexpr std::array<std::string_view, 21> kNames = {"invalid_argument",
                                                       "too_large",
                                                       "type_mismatch",
                                                       "exclusive",
                                                       "busy",
                                                       "full",
                                                       "limit",
                                                       "forked",
                                                       "removed",
                                                       "lagged",
                                                       "not_found",
                                                       "permission",
                                                       "incompatible",
                                                       "damaged",
                                                       "conflict",
                                                       "system",
                                                       "io",
                                                       "timeout",
                                                       "server_lost",
                                                       "rejected",
                                                       "cancelled"};
  const std::size_t index = static_cast<std::size_t>(code) - 1;
  return index < kNames.size() ? kNames[index] : "unknown";
}

namespace detail {

void throw_failed_result(Errc code) {
  fail(code, "the result holds the error '", to_string(code),
       "' and no value. Test it before use, or make the call without try_ for the full message");
}

void fail_system(int error_number, const std::string& action) {
  const std::string cause =
      join("cannot ", action, ": ", std::generic_category().message(error_number));
  switch (error_number) {
    case EACCES:
    case EPERM:
      fail(Errc::permission, cause,
           ". A bus is private to its creator unless it is made with a group (init --group)");
    case ENOSPC:
    case EDQUOT:
      fail(Errc::full, cause, ". Give the file system more room (docker run --shm-size)");
    case EFBIG:
      fail(Errc::full, cause, ". Raise the file size limit (ulimit -f)");
    case EMFILE:
    case ENFILE:
      fail(Errc::limit, cause, ". Raise the limit on open files (ulimit -n)");
    default:
      fail(Errc::system, cause);
  }
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kShownBytes = 120;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string shown = "'";
  for (const char letter : text.substr(0, kShownBytes)) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7F) {
      shown += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    } else {
      shown += letter;
    }
  }
  return shown + (text.size() > kShownBytes ? "...'" : "'");
}

std::string in_seconds(Duration time) {
  return join(std::chrono::duration<double>(time).count(), " s");
}

std::string in_units(std::uint64_t bytes) {
  if (bytes < 1024) return join(bytes, bytes == 1 ? " byte" : " bytes");
  constexpr std::array<std::string_view, 6> kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  while (bytes >= std::uint64_t{1024} * 1024) {
    bytes /= 1024;
    ++unit;
  }
  const std::uint64_t tenths = bytes % 1024 * 10 / 1024;
  return join(bytes / 1024, tenths != 0 ? join('.', tenths) : "", ' ', kUnits[unit]);
}

}  // namespace detail
}  // namespace latchbus
