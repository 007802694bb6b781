// The case of messages that go one way, as fast as they can.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "bench_timing/rounds.hpp"
#include "support/rows.hpp"

namespace bench {

/// Call it once the last is sent. The receiver's one sample is the time at which that arrived.
inline Samples sender_samples(double start_ns, std::size_t messages) {
  return {start_ns, static_cast<double>(messages), now_ns()};
}

/// The receiver answers once it has a whole trial, so that the sender's CPU is free meanwhile for
/// any thread that its transport has.
inline Case one_way(const std::string& name, const Connect& connect, std::size_t messages) {
  const auto prepare = [connect, messages](Role role) -> Turn {
    const std::shared_ptr<Link> link = connect(role);
    if (role == Role::ping) {
      return [=] {
        const double start_ns = now_ns();
        link->send(messages);
        Samples samples = sender_samples(start_ns, messages);
        link->receive(1);
        return samples;
      };
    }
    return [=] {
      link->receive(messages);
      const double end_ns = now_ns();
      link->send(1);
      return Samples{end_ns};
    };
  };
  return {.name = name, .prepare = prepare};
}

/// From the first message's sending to the last one's arrival, for each message.
inline double message_ns(const Trial& trial) {
  return (trial.echo.samples.at(0) - trial.ping.samples.at(0)) / trial.ping.samples.at(1);
}

/// The sender's own time, for each message.
inline double send_ns(const Trial& trial) {
  return (trial.ping.samples.at(2) - trial.ping.samples.at(0)) / trial.ping.samples.at(1);
}

inline double messages_a_second(const Trial& trial) { return 1e9 / message_ns(trial); }

}  // namespace bench
