// Remembers which stamp each key's present version has, and the stamps of erases.
//
// It is in the state bus, and so is shared by the bus's bridges: a write keeps its stamp from one
// broker to the next, and a ring of bridges cannot take it for new.
//
// A value and its metadata cannot change in one step, so the bridges share a lock. Otherwise one
// could find another's write with no stamp, take it for local, and give it a stamp that beats its
// successors. Publishers do not take the lock: a bridge writes only if the key is as it saw it.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <latchbus/bus.hpp>

#include "mqtt/keys/directory_lock.hpp"
#include "mqtt/keys/stamp.hpp"

namespace latchbus::mqtt {

enum class Source : std::uint8_t {
  local,      ///< Written on this bus, or brought by another of its bridges.
  bridge,     ///< From a bridge beyond the broker.
  client,     ///< A stock client's retained message.
  transient,  ///< A message that was not retained, or a stream's.
};

struct Metadata {
  Stamp stamp;
  Seq seq = 0;  ///< Of that version on the bus, be it a value or an erase.
  /// For a stock client's message: a hash of the bridge that first took it, and of its topic there.
  Hash entry_point = 0;
  bool is_default = false;  ///< It was written on this bus, only if the key was absent.

  /// The bridge that last sent this version to its broker, or got it there. The rest is its own.
  std::uint64_t synced_by = 0;
  Hash client_payload = 0;  ///< Of a stock client's message that the broker retains, or 0.
  Source source = Source::local;
};

/// A key as it is now.
struct Reading {
  std::optional<Value> value;
  Seq seq = 0;  ///< Of the value, or else of the last erase that the bus remembers, or else 0.
  Metadata meta;
  bool synced = false;  ///< This bridge has exchanged this version with its broker.

  [[nodiscard]] bool is_stamped() const {
    return seq != 0 ? meta.seq == seq : meta.stamp.hash == 0;
  }
};

class StampTable {
 public:
  /// `table` is the state bus. Its keys under `latchbus/` are not stamps.
  StampTable(Bus bus, Bus table, std::string_view bridge_id);

  /// Keeps the bus's other bridges from changing any key or stamp. It is recursive.
  [[nodiscard]] std::unique_lock<DirectoryLock> lock() { return std::unique_lock(lock_); }

  /// Gives a local write its stamp, if no bridge has yet. With `defaults_yield`, a value that was
  /// written only if absent gets a default's stamp.
  Reading read(std::string_view key, bool defaults_yield);
  /// Leaves a local write without a stamp, so that it counts for nothing.
  Reading peek(std::string_view key);

  /// Call before writing to the bus, and `commit` or `abort` after: under one lock, with no reading
  /// between. If the bridge dies, the next one to read does either.
  void prepare(std::string_view key, const Metadata& meta);
  /// Replaces the metadata, as this bridge's.
  void commit(std::string_view key, const Metadata& meta);
  void abort();

  /// The same, for the keys of a transaction.
  struct Change {
    std::string_view key;
    Metadata meta;
  };
  void prepare(std::span<const Change> changes);
  void commit(std::span<const Change> changes);

  /// Notes that the broker has the version with that stamp, if it is still the present one.
  void mark_synced(std::string_view key, const Stamp& stamp);
  /// Stamps the present version anew, later than `rival`.
  void raise(std::string_view key, const Stamp& rival);
  /// Drops the metadata, unless the key has a value.
  void forget(std::string_view key);

  void for_each_key(std::string_view pattern,
                    const std::function<void(const std::string&)>& visit) const;

 private:
  void recover();

  Bus bus_;
  Bus table_;
  DirectoryLock lock_;
  std::uint64_t self_;
  bool prepared_ = false;
};

}  // namespace latchbus::mqtt
