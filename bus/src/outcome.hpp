// How a step that cannot throw or allocate ended. It becomes a message only if the caller wants
// one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <latchbus/error.hpp>

#include "key_layout.hpp"

namespace latchbus::detail {

class Attachment;

enum class Status : std::uint8_t {
  done,
  unmet,          ///< A condition did not hold, or there was nothing to erase.
  key_gone,       ///< Look the key up again.
  key_locked,     ///< By `who`.
  log_locked,     ///< By `who`.
  setup_locked,   ///< By `who`.
  exclusive,      ///< To `who`.
  queue_full,     ///< The subscriber's process is `who`.
  type_mismatch,  ///< The key's type is `who`.
  no_room,
  no_writer,
  no_subscriber,
  store_failed,  ///< With the code `who`: see `outcome_of_exception`.
  too_large,
  wrong_size,
  bad_key_field,
  bad_loan,
  moved_from,
  forked,
  detached,  ///< The bus is removed or lost, or this participant has lost its lock.
};

struct Outcome {
  constexpr Outcome(Status how, std::uint32_t whose = 0, Seq number = 0) noexcept
      : status(how), who(whose), seq(number) {}

  [[nodiscard]] bool ok() const noexcept { return status == Status::done; }

  Status status;
  std::uint32_t who;
  Seq seq;  // Also set if the change was made, and then its sync failed.
};

/// What was being attempted, for messages.
struct Attempt {
  std::string_view subject{};  ///< A key or pattern.
  std::size_t size = 0;
  TypeId type = 0;
};

/// For a `catch` block in a step that must not throw. This thread's `throw_outcome` throws it
/// again.
Outcome outcome_of_exception() noexcept;

Errc code_of(const Outcome& outcome) noexcept;

[[noreturn]] void throw_outcome(const Attachment& bus, const Outcome& outcome,
                                const Attempt& attempt = {});
[[noreturn]] void throw_moved_from();

/// What a handle points to, unless it has been moved from.
template <class Pointer>
auto& require(const Pointer& pointer) {
  if (!pointer) [[unlikely]]
    throw_moved_from();
  return *pointer;
}

}  // namespace latchbus::detail
