// The vocabulary of a bus, and its limits.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include <latchbus/export.hpp>

namespace latchbus {

/// Numbers a key's versions. It only rises, and an erase takes a number too.
using Seq = std::uint64_t;

/// `XXH3_64bits` of a value's bytes. 0 stands for "no such key", so a real 0 becomes 1.
using Hash = std::uint64_t;

/// Names one filter of a subscriber or a `FilterIndex`.
using FilterId = std::uint32_t;

/// Values are timed by the monotonic clock, which steps of the wall clock do not move.
using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;
using WallClock = std::chrono::system_clock;

/// The time of day at `time`, by the wall clock as it is now set.
LATCHBUS_API WallClock::time_point to_wall_time(Clock::time_point time) noexcept;

/// A time-out that never ends.
inline constexpr Duration kForever = Duration::max();

/// Names one `Bus::open` in one process. Ask `Bus::alive` whether it is still attached.
enum class WriterId : std::uint32_t {};

struct KeyHash {
  std::string key;
  Hash hash = 0;

  friend bool operator==(const KeyHash&, const KeyHash&) = default;
};

/// The hash that a bus gives these bytes.
LATCHBUS_API Hash hash_of(std::span<const std::byte> bytes) noexcept;

inline constexpr std::size_t kMaxBusNameBytes = 200;
inline constexpr std::size_t kMaxNodeNameBytes = 40;
inline constexpr std::size_t kMaxKeyBytes = 1024;
inline constexpr std::size_t kMaxValueBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMinCapacityBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMaxCapacityBytes = std::size_t{64} << 30;
inline constexpr std::size_t kMaxAttachments = 2048;  ///< Calls of `Bus::open` not yet closed.
inline constexpr std::size_t kMaxWriters = 4096;      ///< Threads that write, over all processes.
inline constexpr std::size_t kMaxWritersPerProcess = 1024;
inline constexpr std::size_t kMaxSubscribers = 16384;
inline constexpr std::size_t kMaxQueueDepth = std::size_t{1} << 22;
inline constexpr std::size_t kMaxTypes = 4096;
inline constexpr std::size_t kMaxHistory = 65535;
inline constexpr std::size_t kMaxTransactionKeys = 1024;

/// Values up to this size are copied to their readers. Larger ones are held in place.
inline constexpr std::size_t kMaxCopiedBytes = 1024;
/// How many values one `Bus::open` can hold in place at a time.
inline constexpr std::size_t kMaxHeldValues = 6144;

}  // namespace latchbus
