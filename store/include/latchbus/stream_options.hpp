// How streams and durables are set up, and what they report.
//
// An option that is left empty keeps the value that it has, or else takes the stated default. One
// that is given is stored, and applies to every process, unless it says that it is fixed: then a
// value that differs is `Errc::conflict`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/types.hpp>

namespace latchbus {

/// Numbers a stream's messages: 1, 2, 3 and so on.
using Offset = std::uint64_t;

inline constexpr std::size_t kMaxStreams = 255;
inline constexpr std::size_t kMaxDurables = 1024;  ///< Over all the streams of a store.
/// `Message::deliveries` counts no higher.
inline constexpr std::uint32_t kMaxDeliveries = 2047;

enum class Sync : std::uint8_t {
  /// A publish that returned survives any process's death. A power cut loses what came since the
  /// last sync: see `BusOptions::sync_interval`.
  interval = 0,
  /// It survives a power cut too. Publishers that wait at the same time share one flush.
  always = 1,
};

/// A place in a stream.
struct From {
  static From oldest() noexcept { return {}; }
  /// Only what is appended from now on.
  static From end() noexcept { return {.offset = ~Offset{0}}; }
  static From at(Offset offset) noexcept { return {.offset = offset}; }
  /// The first message appended at that time or later.
  static From at(WallClock::time_point time) noexcept { return {.time = time}; }

  Offset offset = 0;
  std::optional<WallClock::time_point> time{};

  friend bool operator==(const From&, const From&) = default;
};

struct StreamOptions {
  /// The keys whose updates it takes. By default none, which leaves `Stream::append`. Fixed.
  std::optional<std::string> pattern{};
  std::optional<Sync> sync{};
  /// Drops the oldest files to stay within this many bytes: at least 256 KiB. 0 means no limit.
  std::optional<std::size_t> max_bytes{};
  /// Drops messages once they are this old. 0 means never.
  std::optional<Duration> max_age{};
  /// Drops messages once every durable has acknowledged them, and never before: at `max_bytes`,
  /// publishing fails with `Errc::full`. With no durable, everything is kept.
  std::optional<bool> until_acknowledged{};
  /// The size that its files grow to: from 64 KiB to 1 GiB. By default 64 MiB, or an eighth of
  /// `max_bytes` if that is less. Changing `max_bytes` without giving this restores the default.
  std::optional<std::size_t> segment_bytes{};
  /// With `false`, an absent stream is `Errc::not_found`.
  bool create = true;

  friend bool operator==(const StreamOptions&, const StreamOptions&) = default;
};

struct DurableOptions {
  /// Takes only the messages whose keys match. Fixed.
  std::optional<std::string> pattern{};
  /// Takes only the messages that satisfy this filter, and erases. Fixed.
  std::optional<std::string> where{};
  /// Where a new durable starts. One that exists resumes where it was.
  From from = From::oldest();
  /// How long a consumer may hold a message without `extend`, and the longest back-off between
  /// deliveries of one that keeps failing. By default 30 s.
  std::optional<Duration> ack_wait{};
  /// A message that fails this many deliveries goes to `dead_letter`. 0, the default, is no limit.
  std::optional<std::uint32_t> max_deliveries{};
  /// A stream, made when it is first needed. By default "STREAM.DURABLE.dead".
  std::optional<std::string> dead_letter{};
  /// Hands out a message only when every earlier one of its key is settled. Fixed.
  std::optional<bool> ordered_by_key{};
  /// How far delivery may run ahead of the oldest message that is not settled: from 1 to 2^24
  /// messages, each taking 16 bytes of disk. By default 65,536. Fixed.
  std::optional<std::size_t> max_pending{};
  /// With `false`, an absent durable is `Errc::not_found`.
  bool create = true;

  friend bool operator==(const DurableOptions&, const DurableOptions&) = default;
};

struct DurableInfo {
  std::string name;
  DurableOptions options;   ///< With every stored field set.
  Offset acknowledged = 0;  ///< Every message up to here is settled.
  /// Messages that are pending or not yet looked at, whether or not it will take them.
  std::uint64_t lag = 0;
  std::uint64_t pending = 0;       ///< Handed out at least once, and not settled.
  std::uint64_t redelivered = 0;   ///< Deliveries after the first.
  std::uint64_t dead_letters = 0;  ///< Messages given up on.
  std::uint64_t lost = 0;          ///< Messages that retention dropped before they were settled.
};

struct StreamInfo {
  std::string name;
  StreamOptions options;  ///< With every stored field set.
  Offset first = 1;       ///< The oldest message kept.
  Offset last = 0;        ///< The newest. The stream is empty if it is below `first`.
  Offset synced = 0;      ///< Every message up to here would survive a power cut.
  std::size_t disk_bytes = 0;
  std::vector<DurableInfo> durables;
  std::string failure;  ///< Empty unless a sync has failed, after which it takes no more.
};

/// What `Bus::salvage` did.
struct SalvageReport {
  std::vector<std::string> repairs;  ///< A line for each damaged stretch, with file and offset.
  std::uint64_t kept = 0;            ///< Records.
  std::uint64_t lost = 0;
};

}  // namespace latchbus
