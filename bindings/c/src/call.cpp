#include "call.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <optional>

#include "base/messages.hpp"

namespace latchbus::c {
namespace {

// A plain pointer, so that it outlives destructors.
constinit thread_local const char* last_error = "";

/// Owns each thread's copy of its last message. Empty if the process has no key left.
std::optional<pthread_key_t> message_key() noexcept {
  static const std::optional<pthread_key_t> key = [] {
    pthread_key_t made{};
    const int error = pthread_key_create(&made, [](void* message) {
      last_error = "";
      std::free(message);
    });
    return error == 0 ? std::optional(made) : std::nullopt;
  }();
  return key;
}

/// Made as the library loads, since a child that was forked meanwhile would wait for it for ever.
[[maybe_unused]] const std::optional<pthread_key_t> early_message_key = message_key();

/// With no memory for the message, the code's name has to do.
latchbus_status note_error(Errc code, const char* message) noexcept {
  const std::optional<pthread_key_t> key = message_key();
  char* const copy = key ? strdup(message) : nullptr;
  if (copy == nullptr) return note_code(code);
  void* const previous = pthread_getspecific(*key);
  if (pthread_setspecific(*key, copy) != 0) {
    std::free(copy);
    return note_code(code);
  }
  std::free(previous);
  last_error = copy;
  return static_cast<latchbus_status>(code);
}

}  // namespace

latchbus_status note_code(Errc code) noexcept {
  const auto status = static_cast<latchbus_status>(code);
  last_error = latchbus_status_name(status);
  return status;
}

latchbus_status note_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return note_error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    last_error = "this process is out of memory";
    return LATCHBUS_LIMIT;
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

const char* latchbus_last_error() { return latchbus::c::last_error; }

const char* latchbus_version() { return LATCHBUS_VERSION; }

const char* latchbus_status_name(latchbus_status status) {
  if (status == LATCHBUS_OK) return "ok";
  if (status == LATCHBUS_EMPTY) return "empty";
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return to_string(static_cast<latchbus::Errc>(status)).data();
}
