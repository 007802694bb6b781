// latchbus and its peers, each carrying the same messages between two processes.
//
// A peer that can wait in more than one way has an entrant for each, and its best one counts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "bench_timing/link.hpp"
#include "bench_timing/payload.hpp"
#include "support/rows.hpp"

namespace bench {

struct Shape {
  std::size_t bytes;
  /// How many of them the sender writes and the receiver checks.
  std::size_t touched_bytes;
};

/// A small message is touched in full, and a large one in its first word.
inline Shape shape_of(std::size_t bytes) { return {bytes, bytes <= 256 ? bytes : 8}; }
/// Such as "32B" or "4KiB".
std::string size_name(std::size_t bytes);

/// One way, a sender has to wait for room, so that nothing is missed.
enum class Traffic : std::uint8_t { round_trips, one_way };

struct Entrant {
  std::string label;  ///< The transport's name in a plot.
  std::string name;   ///< That of its figures, which tells one way of waiting from another.
  Shape shape;
  /// A few milliseconds' worth: round trips, or messages one way.
  std::size_t trial;
  /// It owns whatever the link needs, such as files or a daemon.
  Connect connect;
};

/// Sizes rise. Each of these gives entrants for the shapes that its transport can carry, and throws
/// `Skipped` if that cannot be had.
using Shapes = std::vector<Shape>;
std::vector<Entrant> latchbus_entrants(const Shapes& shapes, Traffic traffic);
std::vector<Entrant> iceoryx_entrants(const Shapes& shapes, Traffic traffic);
/// By its client and server, so only for round trips.
std::vector<Entrant> iceoryx_call_entrants(const Shapes& shapes, Traffic traffic);
std::vector<Entrant> boost_entrants(const Shapes& shapes, Traffic traffic);
std::vector<Entrant> socket_entrants(const Shapes& shapes, Traffic traffic);
std::vector<Entrant> zeromq_entrants(const Shapes& shapes, Traffic traffic);

/// For a transport that copies: `small_trial`, or less for a large message.
std::size_t copied_trial(std::size_t small_trial, Shape shape);

struct Field {
  std::vector<Entrant> entrants;
  /// Says which transports were left out, and why.
  std::string remark;

  void add(decltype(latchbus_entrants) transport, const Shapes& shapes, Traffic traffic);
};

/// latchbus, and then every peer.
Field whole_field(const Shapes& shapes, Traffic traffic);

}  // namespace bench
