// The case of messages that go one way, as fast as they can.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "common/timing/rounds.hpp"
#include "support/rows.hpp"

namespace bench {

/// The receiver answers once it has a whole block, so that the sender's CPU is free meanwhile for
/// any thread that its transport has.
inline Case one_way(const std::string& name, const Connect& connect, std::size_t messages) {
  const auto prepare = [connect, messages](Role role) -> Turn {
    const std::shared_ptr<Link> link = connect(role);
    if (role == Role::ping) {
      return [=] {
        const double start_ns = now_ns();
        link->send(messages);
        link->receive(1);
        return Samples{start_ns, static_cast<double>(messages)};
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
inline double message_ns(const Block& block) {
  return (block.echo.samples.at(0) - block.ping.samples.at(0)) / block.ping.samples.at(1);
}

inline double messages_a_second(const Block& block) { return 1e9 / message_ns(block); }

}  // namespace bench
