// Remembers which stamp each key's present version has, and the stamps of erases.
//
// It is a second bus, inside the first one's directory. So it survives a bridge's death, goes when
// the bus does, and is shared by the bus's bridges: a write keeps its stamp from one broker to the
// next, and a ring of bridges cannot take it for new.
//
// A value and its metadata cannot change in one step, so the bridges share a lock. Otherwise one
// could find another's write with no metadata, take it for local, and give it a stamp that beats
// its successors. Publishers do not take it: a bridge writes only if the key is still as it saw it.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/bus.hpp>

#include "directory_lock.hpp"
#include "stamp.hpp"

namespace latchbus::mqtt {

enum class Source : std::uint8_t {
  local,      ///< Written on this bus, or brought by another of its bridges.
  bridge,     ///< From a bridge beyond the broker.
  client,     ///< A stock client's retained message.
  transient,  ///< A message that was not retained.
};

struct Metadata {
  Stamp stamp;
  Seq seq = 0;  ///< Of that version on the bus. 0 if it is an erase.
  /// A write that a bridge is about to make. If that bridge dies, the next to take the lock looks
  /// for its bytes on the bus, and gives them this stamp.
  Stamp incoming;
  /// The bridge that last sent this version to its broker, or got it there. The rest is its own.
  std::uint64_t synced_by = 0;
  Hash client_payload = 0;  ///< Of a stock client's message that the broker retains, or 0.
  Source source = Source::local;
};

/// A key as it is now.
struct Reading {
  std::optional<Value> value;
  Metadata meta;
  bool synced = false;  ///< This bridge has exchanged this version with its broker.

  [[nodiscard]] bool is_stamped() const { return meta.seq == (value ? value->seq() : 0); }
};

/// When an erase happened: empty if no bridge was there to see.
using EraseTime = std::optional<Clock::time_point>;

/// The bus in which the bridges of `bus` keep their metadata.
Bus open_stamp_bus(const Bus& bus);

class StampTable {
 public:
  /// `table` comes from `open_stamp_bus`.
  StampTable(Bus bus, Bus table, std::string_view bridge_id);

  /// Keeps the bus's other bridges from changing any key or metadata. It is recursive.
  [[nodiscard]] std::unique_lock<DirectoryLock> lock() { return std::unique_lock(lock_); }

  /// Gives a local write its stamp, if no bridge has yet.
  Reading read(std::string_view key, EraseTime erased_at);
  /// Leaves a local write without one, so that it counts for nothing.
  Reading peek(std::string_view key);

  /// Call before writing to the bus, and `commit` after: under one lock, with no reading between.
  void prepare(std::string_view key, const Stamp& incoming);
  /// Replaces the metadata, as this bridge's.
  void commit(std::string_view key, Metadata meta);
  /// Notes that the broker has the version with that stamp, if it is still the present one.
  void mark_synced(std::string_view key, const Stamp& stamp);
  /// Stamps the present version anew, later than `rival`.
  void raise(std::string_view key, const Stamp& rival);
  /// Drops the metadata, unless the key has a value.
  void forget(std::string_view key);

  void for_each_key(std::string_view pattern,
                    const std::function<void(const std::string&)>& visit) const;

 private:
  [[nodiscard]] Metadata load(std::string_view key) const;
  void store(std::string_view key, const Metadata& meta);
  Metadata recover(std::string_view key);
  [[nodiscard]] Reading reading_of(std::optional<Value> value, Metadata meta) const;

  Bus bus_;
  Bus table_;
  DirectoryLock lock_;
  std::uint64_t self_;
};

/// A stamp for a write made at `time`, over one that had the stamp `previous`.
Stamp stamp_after(const Stamp& previous, EraseTime time, Hash hash);

}  // namespace latchbus::mqtt
