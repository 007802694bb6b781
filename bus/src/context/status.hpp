// How a step that cannot throw or allocate ended. It becomes a message only if the caller wants
// one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <latchbus/error.hpp>

#include "keys/key_layout.hpp"

namespace latchbus::detail {

class Context;

struct Status {
  enum Code : std::uint8_t {
    done,
    unmet,     ///< A condition did not hold, or there was nothing to erase.
    key_gone,  ///< Look the key up again.
    // These five have a `blocker`.
    key_locked,
    log_locked,
    setup_locked,
    exclusive,
    queue_full,
    type_mismatch,  ///< See `key_type`.
    no_room,
    no_writer,
    no_subscriber,
    store_failed,  ///< See `store_error`, and `status_of_exception`.
    too_large,
    wrong_size,
    bad_key_field,
    bad_loan,
    moved_from,
    forked,
    detached,  ///< The bus is removed or lost, or this participant has lost its lock.
  };

  constexpr Status(Code how, ParticipantId in_the_way = 0) noexcept
      : code(how), blocker(in_the_way) {}
  static constexpr Status done_at(Seq number) noexcept { return Status(done).with_seq(number); }
  static constexpr Status key_has_type(TypeId type) noexcept {
    Status status = type_mismatch;
    status.key_type = type;
    return status;
  }

  [[nodiscard]] constexpr Status with_seq(Seq number) const noexcept {
    Status status = *this;
    status.seq = number;
    return status;
  }
  [[nodiscard]] bool ok() const noexcept { return code == done; }

  Code code;
  Errc store_error{};
  TypeId key_type = 0;
  ParticipantId blocker;
  Seq seq = 0;  // Also set if the change was made, and then its sync failed.
};
static_assert(sizeof(Status) == 16, "it is returned in two registers");

/// What was being attempted, for messages.
struct Attempt {
  std::string_view subject{};  ///< A key or pattern.
  std::size_t size = 0;
  TypeId type = 0;
};

/// For a `catch` block in a step that must not throw. This thread's `throw_status` throws it
/// again.
Status status_of_exception() noexcept;

Errc code_of(const Status& status) noexcept;

[[noreturn]] void throw_status(const Context& bus, const Status& status,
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
