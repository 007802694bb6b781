#include "transports/transports.hpp"

#include <algorithm>
#include <iterator>

namespace bench {

std::string size_name(std::size_t bytes) {
  if (bytes >= kMiB) return std::to_string(bytes / kMiB) + "MiB";
  if (bytes >= kKiB) return std::to_string(bytes / kKiB) + "KiB";
  return std::to_string(bytes) + "B";
}

std::size_t copied_trial(std::size_t small_trial, Shape shape) {
  return std::max<std::size_t>(small_trial / (1 + (shape.bytes / (16 * kKiB))), 5);
}

void Field::add(decltype(latchbus_entrants) transport, const Shapes& shapes, Traffic traffic) {
  try {
    std::ranges::move(transport(shapes, traffic), std::back_inserter(entrants));
  } catch (const Skipped& reason) {
    remark += std::string(remark.empty() ? "" : "; ") + reason.what();
  }
}

Field whole_field(const Shapes& shapes, Traffic traffic) {
  Field field;
  for (auto* transport :
       {latchbus_entrants, iceoryx_entrants, boost_entrants, socket_entrants, zeromq_entrants}) {
    field.add(*transport, shapes, traffic);
  }
  return field;
}

#if !BENCH_HAS_ICEORYX
std::vector<Entrant> iceoryx_entrants(const Shapes& /*shapes*/, Traffic /*traffic*/) {
  throw Skipped("built without iceoryx (libiceoryx-posh-dev)");
}

std::vector<Entrant> iceoryx_call_entrants(const Shapes& shapes, Traffic traffic) {
  return iceoryx_entrants(shapes, traffic);
}
#endif

#if !BENCH_HAS_ZEROMQ
std::vector<Entrant> zeromq_entrants(const Shapes& /*shapes*/, Traffic /*traffic*/) {
  throw Skipped("built without ZeroMQ (libzmq3-dev)");
}
#endif

}  // namespace bench
