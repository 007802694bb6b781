// latchbus through its public interface, with default options. Small messages are typed values,
// and the others are loans. Each entrant has a bus of its own.
#include <memory>

#include <latchbus/latchbus.hpp>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/round_trips.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

std::unique_ptr<Link> link_for(const Endpoint& end, Shape shape, Traffic traffic) {
  const latchbus::PublisherOptions options{.backpressure = traffic == Traffic::one_way};
  if (shape.bytes == 32) return make_link<TypedPort<32>>(end, options);
  if (shape.bytes == 64) return make_link<TypedPort<64>>(end, options);
  if (shape.bytes == 256) return make_link<TypedPort<256>>(end, options);
  return make_link<LoanPort>(end, shape.bytes, shape.touched_bytes);
}

}  // namespace

std::vector<Entrant> latchbus_entrants(const Shapes& shapes, Traffic traffic) {
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    const auto connect = [=, scratch = std::make_shared<Scratch>()](Role role) {
      return link_for({role, scratch->open_bus()}, shape, traffic);
    };
    const std::size_t trips = shape.touched_bytes < kMiB ? kPolledTripsATrial : 20;
    entrants.push_back(
        {"latchbus", "latchbus", shape, traffic == Traffic::one_way ? 200'000 : trips, connect});
  }
  return entrants;
}

}  // namespace bench
