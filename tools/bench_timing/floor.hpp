// The least that a round trip can cost: each process writes one cache line and polls the other.
#pragma once

#include <atomic>
#include <cstdint>

#include "bench_timing/link.hpp"

namespace latchbus::timing {

/// 128 bytes apart, since some processors fetch lines in pairs.
struct FloorLines {
  alignas(128) std::atomic<std::uint64_t> ping{0};
  alignas(128) std::atomic<std::uint64_t> echo{0};
};

inline void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

enum class Polling : std::uint8_t { tight, with_pause };

template <Polling Style>
class FloorPort {
 public:
  FloorPort(Role role, FloorLines& lines)
      : outgoing_(role == Role::ping ? &lines.ping : &lines.echo),
        incoming_(role == Role::ping ? &lines.echo : &lines.ping) {}

  // [floor] Pairs with the acquire in `receive`.
  void send(std::uint64_t number) { outgoing_->store(number, std::memory_order_release); }

  void receive(std::uint64_t number) {
    // [floor] Pairs with the release in `send`.
    while (incoming_->load(std::memory_order_acquire) != number) {
      if constexpr (Style == Polling::with_pause) pause_processor();
    }
  }

 private:
  std::atomic<std::uint64_t>* outgoing_;
  std::atomic<std::uint64_t>* incoming_;
};

/// Passes the turn back and forth.
class Baton {
 public:
  Baton(Role role, FloorLines& lines) : port_(role, lines) {}

  void pass() { port_.send(++passed_); }
  void await() { port_.receive(++received_); }

 private:
  FloorPort<Polling::with_pause> port_;
  std::uint64_t passed_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace latchbus::timing
