// Every figure that ends in `x_ring` is a speed, as a multiple of the bare ring's in the same
// round. So more is better, for a round trip too.
#include "push/rows.hpp"

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "bench_timing/round_trips.hpp"
#include "bench_timing/shared.hpp"
#include "push/aeron.hpp"
#include "push/bare_ring.hpp"
#include "push/bus_links.hpp"
#include "support/one_way.hpp"
#include "support/scratch.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

constexpr const char* kRing = "ring";
constexpr Plan kRatePlan{.duration = std::chrono::seconds(3), .warm_up_rounds = 3};
// The ring has to go round once before all its pages are mapped.
constexpr Plan kTripPlan{.duration = std::chrono::seconds(2), .warm_up_rounds = 40};

template <std::size_t Bytes>
Contender bare_ring() {
  using Port = BareRingPort<Bytes>;
  const auto rings = make_shared_with_children<typename Port::Rings>();
  return {kRing, [rings](Role role) { return make_link<Port>(role, *rings); }};
}

/// One way, its queue is as deep as the ring, and it waits for room as the ring does.
template <std::size_t Bytes, Calls Used>
Contender on_a_bus(const char* name, Traffic traffic, bool exclusive = true) {
  const bool is_one_way = traffic == Traffic::one_way;
  const latchbus::PublisherOptions publishing{.exclusive = exclusive, .backpressure = is_one_way};
  latchbus::SubscriberOptions subscribing;
  if (is_one_way) subscribing.queue_depth = BareRing<Bytes>::kSlots;
  return {name, [=, scratch = std::make_shared<Scratch>()](Role role) {
            return push_link<Bytes, Used>({role, scratch->open_bus()}, publishing, subscribing);
          }};
}

/// The mean counts the tail, and is finer than the clock's tick.
double trip_ns(const Trial& trial) { return mean(trial.ping.samples); }

/// The ring is first, and the row's subject is second.
Figures race(const std::vector<Contender>& contenders, std::size_t bytes, Traffic traffic) {
  const bool is_one_way = traffic == Traffic::one_way;
  const std::size_t messages = std::size_t{1} << (bytes < 256 ? 19 : 16);
  std::vector<Case> cases;
  cases.reserve(contenders.size());
  for (const auto& [name, connect] : contenders) {
    cases.push_back(is_one_way ? one_way(name, connect, messages)
                               : round_trips(name, connect, kPolledTripsATrial));
  }
  const Timings timings = run_rounds(cases, is_one_way ? kRatePlan : kTripPlan);

  const auto times_ns = [&](const std::string& name) {
    return timings.by_round(name, is_one_way ? message_ns : trip_ns);
  };
  Figures figures{.time_ns = median(times_ns(cases.at(1).name)), .named = {}};
  for (const Case& each : cases) {
    figures.add_by_placement(each.name + "_ns", times_ns(each.name), timings);
    if (each.name == kRing) continue;
    figures.add_by_placement(each.name + "_x_ring", ratios(times_ns(kRing), times_ns(each.name)),
                             timings);
  }
  return figures;
}

template <std::size_t Bytes>
std::vector<Contender> ring_and_poll(Traffic traffic) {
  return {bare_ring<Bytes>(), on_a_bus<Bytes, Calls::publish_and_poll>("poll", traffic)};
}

template <std::size_t Bytes>
Figures measure_latchbus(Traffic traffic) {
  std::vector<Contender> contenders = ring_and_poll<Bytes>(traffic);
  contenders.push_back(on_a_bus<Bytes, Calls::publish_and_try_next>("try_next", traffic));
  contenders.push_back(on_a_bus<Bytes, Calls::publish_and_poll>("shared", traffic, false));
  if (traffic == Traffic::one_way) {
    contenders.push_back(on_a_bus<Bytes, Calls::batch_and_poll>("batch", traffic));
  }
  return race(contenders, Bytes, traffic);
}

/// A row apart, so that Aeron's driver does not disturb those that have targets.
template <std::size_t Bytes>
Figures measure_aeron(Traffic traffic) {
  const std::vector<Contender> aeron = aeron_contenders(Bytes);
  std::vector<Contender> contenders = ring_and_poll<Bytes>(traffic);
  contenders.insert(contenders.end(), aeron.begin(), aeron.end());
  return race(contenders, Bytes, traffic);
}

template <std::size_t... Sizes>
void add_sizes(Rows& rows, const std::string& stem, Traffic traffic) {
  (rows.add_repeated("push/" + stem + size_name(Sizes),
                     [=] { return measure_latchbus<Sizes>(traffic); }),
   ...);
  (rows.add_repeated("aeron/" + stem + size_name(Sizes),
                     [=] { return measure_aeron<Sizes>(traffic); }),
   ...);
}

}  // namespace

void add_push_rows(Rows& rows) {
  for (const Traffic traffic : {Traffic::one_way, Traffic::round_trips}) {
    add_sizes<32, 64, 256, kKiB>(rows, traffic == Traffic::one_way ? "rate/" : "round_trip/",
                                 traffic);
  }
}

}  // namespace bench
