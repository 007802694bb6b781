// One process's end of a ping-pong. The floor and every subject are timed by the loops here.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "bench_timing/statistics.hpp"

namespace latchbus::timing {

enum class Role : std::uint8_t { ping, echo };

inline const char* name_of(Role role) { return role == Role::ping ? "ping" : "echo"; }
inline Role opposite(Role role) { return role == Role::ping ? Role::echo : Role::ping; }

/// `receive` waits for the next message, and throws unless it has that number.
template <class T>
concept Receives = requires(T port, std::uint64_t number) { port.receive(number); };

/// `poll` takes up to `most` messages that are ready, and gives their count. It throws unless their
/// numbers count on from `first`.
template <class T>
concept Polls = requires(T port, std::uint64_t first, std::size_t most) { port.poll(first, most); };

/// A transport. Each direction's messages are numbered from 1.
template <class T>
concept Port =
    requires(T port, std::uint64_t number) { port.send(number); } && (Receives<T> || Polls<T>);

class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Makes a round trip for each element, and notes there when its message had been sent.
  virtual void ping(std::span<Clock::time_point> sent) = 0;
  virtual void echo(std::size_t trips) = 0;

  virtual void send(std::size_t messages) = 0;
  virtual void receive(std::size_t messages) = 0;
};

template <Port Transport>
class LinkOver final : public Link {
 public:
  explicit LinkOver(std::in_place_t /*tag*/, auto&&... arguments) : port_(arguments...) {}

  void ping(std::span<Clock::time_point> sent) override {
    for (Clock::time_point& time : sent) {
      port_.send(++sent_);
      // From one send to the next is one whole round trip. Read here, the clock runs while the
      // message travels. Anywhere else its cost would be added to floor and subject alike, and
      // bring every ratio closer to 1.
      time = Clock::now();
      receive(1);
    }
  }

  void echo(std::size_t trips) override {
    for (std::size_t trip = 0; trip < trips; ++trip) {
      receive(1);
      port_.send(++sent_);
    }
  }

  void send(std::size_t messages) override {
    for (std::size_t message = 0; message < messages; ++message) port_.send(++sent_);
  }

  void receive(std::size_t messages) override {
    for (const std::uint64_t last = received_ + messages; received_ < last;) {
      if constexpr (Polls<Transport>) {
        received_ += port_.poll(received_ + 1, std::min(last - received_, kMostAPoll));
      } else {
        port_.receive(++received_);
      }
    }
  }

 private:
  static constexpr std::uint64_t kMostAPoll = 256;

  Transport port_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

template <Port Transport>
std::unique_ptr<Link> make_link(auto&&... arguments) {
  return std::make_unique<LinkOver<Transport>>(std::in_place, arguments...);
}

/// Called in each of the two processes.
using Connect = std::function<std::unique_ptr<Link>(Role)>;

}  // namespace latchbus::timing
