// Options. Every field has a default, and new fields go last.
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

/// Any process may open a bus first, so an option is applied to a running bus or else refused with
/// `Errc::conflict`. None is ignored.
struct BusOptions {
  /// The most that the bus may grow to, fixed when it is created. 0 accepts a running bus's, and
  /// gives a new one its file system's size, up to 16 GiB.
  std::size_t capacity_bytes = 0;
  /// Grows the bus to this size now, rounded up to 2 MiB, and maps its pages, so that hot calls
  /// need not. They are huge pages where the system gives them: `Bus::residency` tells.
  std::size_t preallocate_bytes = 0;
  /// Where streams and stored keys are kept. It is made if need be. One process gives it, and the
  /// bus's others then find it, also after a reboot. A directory serves one bus at a time.
  std::filesystem::path store_dir{};
  /// How long a call waits for another process's lock before it fails with `Errc::busy`.
  Duration lock_timeout = std::chrono::seconds(5);
  /// A group, by name or number, whose members may use the bus. By default only its creator can.
  std::string group{};
  /// With `false`, no thread is started, and the program calls `Bus::maintain` itself.
  bool housekeeping_thread = true;
  /// With `false`, an absent bus is `Errc::not_found`.
  bool create = true;
  /// Where buses live. By default `$LATCHBUS_DIR`, or else /dev/shm.
  std::filesystem::path directory{};
  /// How often the bus's store is synced, from 1 ms to 1 hour. A new bus starts with 100 ms.
  std::optional<Duration> sync_interval{};
  /// For `Bus::remove`: deletes what the bus's store has too, or else what `store_dir` has.
  bool remove_store = false;
  /// Keeps the preallocated bus in memory, with `mlock`. A refusal is `Errc::limit`.
  bool lock_memory = false;
  /// How often a thread makes the wake-ups that `PublisherOptions::defer_wakes` leaves to it: from
  /// 10 us to 1 s. It runs only while there is such a publisher.
  Duration wake_interval = std::chrono::microseconds(250);
  /// What `stats`, `latchbus graph` and errors call this attachment: by default, the program's
  /// name. It follows the rules for keys, has up to `kMaxNodeNameBytes`, and need not be unique.
  std::string node{};
};

struct PublisherOptions {
  /// Refuses every other writer of the key for as long as this publisher lives.
  bool exclusive = false;
  /// When a `Delivery::every` subscriber's queue is full, `publish` waits and `try_publish` returns
  /// `Errc::full`. Otherwise that queue drops its oldest update.
  bool backpressure = false;
  /// How long `publish` waits under back-pressure before it fails with `Errc::full`.
  Duration backpressure_timeout = kForever;
  /// Hashes a loan before publishing it. Otherwise the first reader that asks hashes it.
  bool eager_hash = false;
  /// Publishing the bytes that the key already holds does nothing, and returns their number.
  bool skip_unchanged = false;
  /// Makes no system call for a sleeping subscriber, which another thread then wakes within about
  /// `BusOptions::wake_interval`. With no housekeeping thread, call `Bus::wake_sleepers`.
  bool defer_wakes = false;
};

enum class Delivery : std::uint8_t {
  every = 0,   ///< Each update is queued. A full queue keeps the newest.
  latest = 1,  ///< Each key that has changed gives its value as it is when it is taken.
};

enum class Start : std::uint8_t {
  current = 0,  ///< The keys' present values come first.
  now = 1,      ///< Only what is published from now on.
};

/// What an update does to the subscriber's picture of its key. Kinds combine with `|`.
enum class Kind : std::uint8_t {
  created = 1,
  updated = 2,
  erased = 4,
  unmatched = 8,  ///< The value no longer matches any filter: see `report_unmatched`.
  // These two carry the key, number, time and writer of the last version, and no bytes.
  writer_lost = 16,  ///< The key's last publisher has closed or died: see `report_writer_lost`.
  stale = 32,        ///< The key has missed its `deadline`.
};

class Kinds {
 public:
  constexpr Kinds(Kind kind) noexcept : bits_(static_cast<std::uint8_t>(kind)) {}

  [[nodiscard]] constexpr bool contains(Kind kind) const noexcept {
    return (bits_ & Kinds(kind).bits_) != 0;
  }
  friend constexpr Kinds operator|(Kinds left, Kinds right) noexcept {
    left.bits_ |= right.bits_;
    return left;
  }

 private:
  std::uint8_t bits_;
};
constexpr Kinds operator|(Kind left, Kind right) noexcept { return Kinds(left) | Kinds(right); }

struct SubscriberOptions {
  Delivery delivery = Delivery::every;
  Start start = Start::current;
  /// Updates queued from each writing thread, rounded up to a power of two.
  std::size_t queue_depth = 4096;
  /// Bytes of large values that each of those queues may keep alive. 0 means an eighth of the bus's
  /// capacity, up to 256 MiB. At most a quarter of the capacity.
  std::size_t queue_bytes = 0;
  /// How long `next` polls before it sleeps. 0 sleeps at once, and `kForever` never does.
  Duration spin = std::chrono::microseconds(20);
  Kinds kinds = Kind::created | Kind::updated | Kind::erased;
  /// Updates carry key, kind, number and time, but no bytes and no hash.
  bool keys_only = false;
  /// What the client already holds. With `Start::current` it is sent only the difference, which
  /// includes an erase for each of these keys that is gone.
  std::vector<KeyHash> known{};
  /// Takes only the values that satisfy this filter, which gets id 0, and the erases of keys that
  /// it has been given. See docs/filters.md.
  std::string where{};
  /// When a key that it has been given stops matching, delivers that value as `Kind::unmatched`,
  /// whatever `kinds` says. The key is then as good as erased, and its next match is `created`.
  bool report_unmatched = false;
  /// Delivers `Kind::stale`, whatever `kinds` says, once each time that a key's value gets this old
  /// without being replaced or erased. 0 means never. See docs/liveliness.md.
  Duration deadline{};
  /// Delivers `Kind::writer_lost`, whatever `kinds` says, after the last value of a key's last
  /// publisher.
  bool report_writer_lost = false;
};

enum class Compare : std::uint8_t {
  hashes = 0,     ///< A value that went A, B, A is unchanged.
  sequences = 1,  ///< A value with another number is a change. Nothing is ever hashed.
};

struct WatchOptions {
  Compare compare = Compare::hashes;
};

/// How the keys under a pattern are kept. Where patterns overlap, each field comes from the most
/// specific pattern that sets it: comparing levels from the left, a name beats `+`, which beats
/// `#`.
struct KeyOptions {
  /// Versions kept, the latest included: from 1, the default, to `kMaxHistory`.
  std::optional<std::size_t> history{};
  /// Erases a value once it is this old: from 1 ms to 49 days. 0, the default, means never.
  std::optional<Duration> ttl{};
};

}  // namespace latchbus
