// Lets any number of matches run together, and keeps them apart from changes.
//
// Both hold it for microseconds, which is less than it takes to wake a thread, so waiting spins.
// Matches count themselves on one of two sides. A rebuild sends new ones to the other side, and so
// learns when the old forest is out of use without ever stopping one.
//
// Every access is sequentially consistent. Each party announces itself and then looks for the
// other, so at least one of the two sees the other.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <latchbus/types.hpp>

namespace latchbus::detail {

class Gate {
 public:
  /// Held by a match.
  class Pass {
   public:
    explicit Pass(Gate& gate) noexcept : gate_(gate) {
      for (;;) {
        side_ = gate.side_;
        ++gate.inside_[side_];
        if (!gate.closed_ && gate.side_ == side_) return;
        --gate.inside_[side_];
        wait_until([&] { return !gate.closed_; });
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --gate_.inside_[side_]; }

    [[nodiscard]] std::size_t side() const noexcept { return side_; }

   private:
    Gate& gate_;
    std::size_t side_ = 0;
  };

  /// Held by a change. The caller sees to it that there is one at a time.
  class Closure {
   public:
    explicit Closure(Gate& gate) noexcept : gate_(gate) { close(); }
    Closure(const Closure&) = delete;
    Closure& operator=(const Closure&) = delete;
    ~Closure() { gate_.closed_ = false; }

    /// Opens for long enough that a match which is spinning gets in.
    void pause() noexcept {
      gate_.closed_ = false;
      std::this_thread::yield();
      close();
    }

   private:
    void close() noexcept {
      gate_.closed_ = true;
      wait_until([&] { return gate_.inside_[0] == 0 && gate_.inside_[1] == 0; });
    }

    Gate& gate_;
  };

  [[nodiscard]] std::size_t side() const noexcept { return side_; }
  void change_sides() noexcept { side_ = 1 - side_; }
  void wait_for_other_side() const noexcept {
    wait_until([&] { return inside_[1 - side_] == 0; });
  }

 private:
  template <class Condition>
  static void wait_until(const Condition& holds) noexcept {
    constexpr auto kSpin = std::chrono::microseconds(300);
    constexpr auto kNap = std::chrono::microseconds(50);
    if (holds()) return;
    for (const auto deadline = Clock::now() + kSpin; !holds();) {
      if (Clock::now() > deadline) std::this_thread::sleep_for(kNap);
    }
  }

  std::atomic<bool> closed_ = false;
  std::atomic<std::size_t> side_ = 0;
  std::array<std::atomic<std::uint32_t>, 2> inside_{};
};

}  // namespace latchbus::detail
