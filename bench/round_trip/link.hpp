// One process's end of a ping-pong. The floor and every subject are timed by the loops here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "support/statistics.hpp"

namespace bench {

enum class Role : std::uint8_t { ping, echo };

inline const char* name_of(Role role) { return role == Role::ping ? "ping" : "echo"; }
inline Role opposite(Role role) { return role == Role::ping ? Role::echo : Role::ping; }

/// A transport. Each direction's messages are numbered from 1. `receive` waits for the next one,
/// and throws unless it has that number.
template <class T>
concept Port = requires(T port, std::uint64_t number) {
  port.send(number);
  port.receive(number);
};

class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Makes a round trip for each element, and notes there when its message had been sent.
  virtual void ping(std::span<Clock::time_point> sent) = 0;
  virtual void echo(std::size_t trips) = 0;
};

template <Port Transport>
class LinkOver final : public Link {
 public:
  explicit LinkOver(std::in_place_t /*tag*/, auto&&... arguments) : port_(arguments...) {}

  void ping(std::span<Clock::time_point> sent) override {
    for (Clock::time_point& time : sent) {
      port_.send(++number_);
      // From one send to the next is one whole round trip. Read here, the clock runs while the
      // message travels. Anywhere else its cost would be added to floor and subject alike, and
      // bring every ratio closer to 1.
      time = Clock::now();
      port_.receive(number_);
    }
  }

  void echo(std::size_t trips) override {
    for (std::size_t trip = 0; trip < trips; ++trip) {
      port_.receive(++number_);
      port_.send(number_);
    }
  }

 private:
  Transport port_;
  std::uint64_t number_ = 0;
};

template <Port Transport>
std::unique_ptr<Link> make_link(auto&&... arguments) {
  return std::make_unique<LinkOver<Transport>>(std::in_place, arguments...);
}

inline constexpr std::uint64_t kBurstMessages = 100'000;

/// For one-way throughput: the ping is a long burst of messages, and the echo is a single one.
template <Port Transport>
class Burst {
 public:
  explicit Burst(Role role, auto&&... arguments)
      : port_(role, arguments...),
        to_send_(role == Role::ping ? kBurstMessages : 1),
        to_receive_(role == Role::ping ? 1 : kBurstMessages) {}

  void send(std::uint64_t burst) {
    for (auto number = ((burst - 1) * to_send_) + 1; number <= burst * to_send_; ++number) {
      port_.send(number);
    }
  }

  void receive(std::uint64_t burst) {
    for (auto number = ((burst - 1) * to_receive_) + 1; number <= burst * to_receive_; ++number) {
      port_.receive(number);
    }
  }

 private:
  Transport port_;
  std::uint64_t to_send_;
  std::uint64_t to_receive_;
};

}  // namespace bench
