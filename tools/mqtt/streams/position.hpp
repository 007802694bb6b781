// A place in a stream, as its sender and its receivers name it to each other.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <latchbus/stream_options.hpp>

namespace latchbus::mqtt {

inline constexpr const char* kStreamProperty = "latchbus-stream";
inline constexpr const char* kOffsetProperty = "latchbus-offset";
inline constexpr const char* kPositionProperty = "latchbus-position";
/// `RECEIVER=OFFSET`: that receiver's previous message, where it is not the one just before.
inline constexpr const char* kAfterProperty = "latchbus-after";
/// On each message of a transaction but the last: the offset of the last.
inline constexpr const char* kTransactionProperty = "latchbus-transaction";

struct Position {
  /// Random for each run of the sender, and 0 for no position. A stream may be made anew, or lose
  /// its end in a power cut, so offsets are trusted only within an epoch.
  std::uint64_t epoch = 0;
  Offset offset = 0;
  /// When that message was appended. By this a later epoch knows whether it is still the same one.
  std::uint64_t time_ns = 0;

  friend bool operator==(const Position&, const Position&) = default;

  [[nodiscard]] std::string text() const;
  /// Throws `std::runtime_error`.
  static Position parse(std::string_view text);
};

}  // namespace latchbus::mqtt
