// One entry of a stream, as a consumer gets it.
#pragma once

#include <cstdint>
#include <memory>

#include <latchbus/export.hpp>
#include <latchbus/stream_options.hpp>
#include <latchbus/value.hpp>

namespace latchbus {
namespace detail {
class Lease;
class MessageBuilder;
}  // namespace detail

/// A value of over `kMaxCopiedBytes` is read in place, from the stream's file. `missed()` counts
/// the messages before this one that retention dropped unread or unacknowledged.
///
/// A message from a durable is its consumer's until it is settled. If its last copy is destroyed
/// first, it is delivered again. Any thread may settle or destroy it.
class LATCHBUS_API Message : public Update {
 public:
  Message() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.

  [[nodiscard]] Offset offset() const noexcept { return offset_; }
  /// When it was appended. Unlike `time()`, it can be compared between boots and machines.
  [[nodiscard]] WallClock::time_point wall_time() const noexcept { return wall_time_; }
  /// How many times its durable has handed it out, this time included. 1 from a `StreamReader`.
  [[nodiscard]] std::uint32_t deliveries() const noexcept { return deliveries_; }

  // These throw `Errc::invalid_argument` for a message from a `StreamReader`. They return false if
  // the message was no longer this consumer's: it was settled, rewound, or given to another.

  /// Settles it for good. Once this returns, no process's death undoes it.
  bool ack() const;  // NOLINT(modernize-use-nodiscard): few callers need the answer.
  /// Gives it back, to be delivered again no sooner than `delay` from now. With no delay, the
  /// first retry is at once, and later ones wait 10 ms, doubling up to `ack_wait`.
  bool nack(Duration delay = Duration::zero()) const;  // NOLINT(modernize-use-nodiscard)
  /// Starts `DurableOptions::ack_wait` again.
  bool extend() const;  // NOLINT(modernize-use-nodiscard)

 private:
  friend class detail::MessageBuilder;

  Offset offset_ = 0;
  WallClock::time_point wall_time_;
  std::uint32_t deliveries_ = 1;
  std::shared_ptr<detail::Lease> lease_;
};

}  // namespace latchbus
