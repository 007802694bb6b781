// What a bus holds, and for whom. On a busy bus the figures are of slightly different moments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/export.hpp>
#include <latchbus/options.hpp>
#include <latchbus/schema.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

/// One `Bus::open`.
struct ProcessStats {
  WriterId id{};
  int pid = 0;       ///< As the process itself sees it.
  std::string name;  ///< The node's: see `BusOptions::node`.
  std::size_t loaned_bytes = 0;
  std::size_t held_bytes = 0;  ///< Large values that it is reading, current or not.
};

/// One open `Publisher`.
struct PublisherStats {
  WriterId process{};  ///< A `ProcessStats::id`.
  int pid = 0;
  std::string node;
  std::string key;   ///< Or its template.
  std::string type;  ///< The type's name. Empty for bytes.
  bool exclusive = false;
  bool has_template = false;
};

struct SubscriberStats {
  int pid = 0;
  std::vector<std::string> patterns;
  Delivery delivery = Delivery::every;
  std::size_t lag = 0;           ///< Queued updates and conflated keys not yet taken.
  std::size_t queued_bytes = 0;  ///< Large values that those updates keep alive.
  std::uint64_t missed = 0;
  WriterId process{};  ///< A `ProcessStats::id`.
  std::string node;
  std::uint32_t id = 0;  ///< No other open subscriber of the bus has it.
};

struct ServerStats {
  WriterId process{};  ///< The `id` of its `ProcessStats`.
  int pid = 0;
};

struct ClientStats {
  WriterId process{};
  int pid = 0;
  std::size_t waiting = 0;  ///< Calls that no server has taken yet.
  std::size_t running = 0;  ///< Calls that a server is at work on.
  std::size_t max_calls = 0;
  std::size_t payload_bytes = 0;  ///< Requests, replies and reports that are yet to be taken.
};

struct ServiceStats {
  std::string name;
  std::string request_type;  ///< The type's name. Empty for bytes, as the schema is.
  std::string reply_type;
  std::optional<Schema> request_schema;
  std::optional<Schema> reply_schema;
  std::vector<ServerStats> servers;
  std::vector<ClientStats> clients;
};

struct Stats {
  std::size_t capacity_bytes = 0;
  /// The memory that the bus's files take. It grows with use, and shrinks with `Bus::trim`.
  std::size_t file_bytes = 0;
  /// What is live: the sum of the next five.
  std::size_t used_bytes = 0;
  std::size_t key_bytes = 0;         ///< Keys that have a value, with values of up to 32 bytes.
  std::size_t value_bytes = 0;       ///< Larger values, and history.
  std::size_t loaned_bytes = 0;      ///< Loans not yet published.
  std::size_t retained_bytes = 0;    ///< Replaced values that are still queued or being read.
  std::size_t subscriber_bytes = 0;  ///< Queues, sets of changed keys, and calls in flight.
  /// Fixed tables, indexes, erased keys and room for more keys.
  std::size_t overhead_bytes = 0;
  std::size_t free_bytes = 0;  ///< `file_bytes` less `used_bytes` and `overhead_bytes`.
  std::size_t keys = 0;        ///< Those that have a value.
  std::vector<ProcessStats> processes;
  std::vector<SubscriberStats> subscribers;
  std::filesystem::path directory;
  std::filesystem::path store_dir;  ///< Empty if the bus has no store.
  /// Whether the bus will find its store after a reboot. False if no process that gave `store_dir`
  /// could write under `$XDG_STATE_HOME`.
  bool store_remembered = false;
  /// Empty unless a sync has failed, after which that stream or the stored keys take no more.
  std::string store_failure;
  /// Writes from before the store was attached that a stream should have and does not. A write
  /// counts once for each such stream.
  std::uint64_t unlogged_writes = 0;
  std::vector<ServiceStats> services;      ///< As `Bus::services` gives them.
  std::vector<PublisherStats> publishers;  ///< Sorted by key.
};

/// What a key with a name and a value of these sizes takes of a bus, without its index entries.
[[nodiscard]] LATCHBUS_API std::size_t footprint_of(std::size_t key_bytes,
                                                    std::size_t value_bytes) noexcept;

/// What `Bus::check` found.
struct CheckReport {
  /// One line for each broken invariant.
  std::vector<std::string> damage;
  /// What could not be verified, because a living process is in the middle of changing it.
  std::vector<std::string> unchecked;
  /// Every byte, by what holds it. Empty if there is damage, which adding up might trip over.
  Stats stats;

  [[nodiscard]] bool ok() const noexcept { return damage.empty(); }
};

/// A pattern given to `Bus::configure`, with all that has been set for it.
struct Rule {
  std::string pattern;
  KeyOptions options;
};

}  // namespace latchbus
