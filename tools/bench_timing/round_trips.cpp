#include "bench_timing/round_trips.hpp"

#include <memory>
#include <vector>

namespace latchbus::timing {
namespace {

/// A trial starts with trips that are not counted, which bring its code back into the caches.
std::size_t with_lead_in(std::size_t trips) { return trips + (trips / 20) + 1; }

Samples ping_trial(Link& link, std::size_t trips) {
  std::vector<Clock::time_point> sent(with_lead_in(trips));
  link.ping(sent);
  Samples trips_ns;
  trips_ns.reserve(trips);
  for (std::size_t trip = sent.size() - trips; trip < sent.size(); ++trip) {
    trips_ns.push_back(nanoseconds(sent[trip] - sent[trip - 1]));
  }
  return trips_ns;
}

}  // namespace

Case round_trips(const std::string& name, const Connect& connect, std::size_t trips_a_trial) {
  const auto prepare = [connect, trips_a_trial](Role role) -> Turn {
    const std::shared_ptr<Link> link = connect(role);
    if (role == Role::ping) return [=] { return ping_trial(*link, trips_a_trial); };
    return [=] {
      link->echo(with_lead_in(trips_a_trial));
      return Samples();
    };
  };
  return {.name = name, .prepare = prepare};
}

double sleeps_a_trip(const Trial& trial) {
  return (trial.ping.sleeps + trial.echo.sleeps) /
         static_cast<double>(with_lead_in(trial.ping.samples.size()));
}

}  // namespace latchbus::timing
