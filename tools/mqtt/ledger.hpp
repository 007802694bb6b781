// Remembers which stamp each key's present version has, and the stamps of erases.
//
// It is a second bus, inside the first one's directory. So it survives a bridge's death, goes when
// the bus does, and is shared by the bus's bridges: a write keeps its stamp from one broker to the
// next, and a ring of bridges cannot take it for new.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/bus.hpp>

#include "stamp.hpp"

namespace latchbus::mqtt {

enum class Source : std::uint8_t {
  local,    ///< Written on this bus, or brought by another of its bridges.
  bridge,   ///< From a bridge beyond the broker.
  client,   ///< A stock client's retained message.
  passing,  ///< A message that was not retained.
};

struct Record {
  Stamp stamp;
  Seq seq = 0;  ///< Of that version on the bus. 0 if it is an erase.
  /// A write that a bridge is about to make. Whoever finds its bytes on the bus gives them this
  /// stamp, so a bridge that dies before it can record them does not later take them for local.
  Stamp incoming;
  /// The bridge that last sent this version to its broker, or got it there. The rest is its own.
  std::uint64_t settled_by = 0;
  Hash client_payload = 0;  ///< Of a stock client's message that the broker retains, or 0.
  Source source = Source::local;
};

/// A key as it is now.
struct Reading {
  std::optional<Value> value;
  Record record;
  bool settled = false;  ///< This bridge has exchanged this version with its broker.

  [[nodiscard]] bool is_recorded() const { return record.seq == (value ? value->seq() : 0); }
};

/// When an erase happened: empty if no bridge was there to see.
using EraseTime = std::optional<Clock::time_point>;

class Ledger {
 public:
  Ledger(const Bus& bus, std::string_view bridge_id);

  /// Gives a local write its stamp, if no bridge has yet.
  Reading read(std::string_view key, EraseTime erased_at);
  /// Leaves a local write without one, so that it counts for nothing.
  Reading peek(std::string_view key) const;

  /// Call before writing to the bus, and `settle` after.
  void announce(std::string_view key, const Stamp& incoming);
  /// Replaces the record, as this bridge's.
  void settle(std::string_view key, Record record);
  /// Notes that the broker has the version with that stamp, if it is still the present one.
  void settle_if_current(std::string_view key, const Stamp& stamp);
  /// Stamps the present version anew, later than `rival`.
  void raise(std::string_view key, const Stamp& rival);
  /// Drops the record, unless the key has a value.
  void forget(std::string_view key);

  void for_each_key(std::string_view pattern,
                    const std::function<void(const std::string&)>& visit) const;

 private:
  /// Repeats until no other bridge got in between. `change` returns whether to write.
  void update(std::string_view key, const std::function<bool(Record&)>& change);
  [[nodiscard]] Reading reading_of(std::optional<Value> value, Record record) const;

  Bus bus_;
  Bus records_;
  std::uint64_t self_;
};

/// A stamp for a write made at `time`, over one that had the stamp `previous`.
Stamp stamp_after(const Stamp& previous, EraseTime time, Hash hash);

}  // namespace latchbus::mqtt
