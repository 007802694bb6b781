#include "call.hpp"

#include <array>
#include <new>

#include "messages.hpp"

namespace latchbus::c {
namespace {

// Not a string, so that it needs no memory to report the lack of it, and outlives destructors.
thread_local std::array<char, 2048> last_error{};

}  // namespace

latchbus_status note_error(Errc code, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<latchbus_status>(code);
}

latchbus_status note_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return note_error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return note_error(Errc::limit, "this process is out of memory");
  } catch (const std::length_error&) {
    return note_error(Errc::invalid_argument, "a count is more than any array could hold");
  } catch (const std::exception& error) {
    return note_error(Errc::system, error.what());
  } catch (...) {
    return note_error(Errc::system, "an exception of an unknown type was thrown");
  }
}

void throw_null(std::string_view parameter) {
  detail::fail(Errc::invalid_argument, parameter, " must not be NULL");
}

std::vector<std::string> strings_of(const char* const* items, std::size_t count,
                                    std::string_view parameter) {
  std::vector<std::string> strings;
  strings.reserve(count);
  for (const char* item : span_of(items, count, parameter)) {
    strings.emplace_back(text_of(item, parameter));
  }
  return strings;
}

std::vector<KeyHash> key_hashes_of(const latchbus_key_hash* items, std::size_t count,
                                   std::string_view parameter) {
  std::vector<KeyHash> pairs;
  pairs.reserve(count);
  for (const latchbus_key_hash& item : span_of(items, count, parameter)) {
    pairs.push_back({std::string(text_of(item.key, "key")), item.hash});
  }
  return pairs;
}

Duration duration_of(std::int64_t nanoseconds, std::string_view parameter) {
  if (nanoseconds < 0) {
    detail::fail(Errc::invalid_argument, parameter, " is ", nanoseconds,
                 ", below zero. Give 0 for no wait, or LATCHBUS_FOREVER");
  }
  return Duration(nanoseconds);
}

}  // namespace latchbus::c

const char* latchbus_last_error() { return latchbus::c::last_error.data(); }

const char* latchbus_version() { return LATCHBUS_VERSION; }

const char* latchbus_status_name(latchbus_status status) {
  if (status == LATCHBUS_OK) return "ok";
  if (status == LATCHBUS_EMPTY) return "empty";
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return to_string(static_cast<latchbus::Errc>(status)).data();
}
