// A reader-writer lock: any number of matches run together, and a change runs alone.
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

class IndexLock {
 public:
  /// Held by a match.
  class Shared {
   public:
    explicit Shared(IndexLock& lock) noexcept : lock_(lock) {
      for (;;) {
        side_ = lock.side_;
        ++lock.readers_[side_];
        if (!lock.excluded_ && lock.side_ == side_) return;
        --lock.readers_[side_];
        wait_until([&] { return !lock.excluded_; });
      }
    }
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared() { --lock_.readers_[side_]; }

    [[nodiscard]] std::size_t side() const noexcept { return side_; }

   private:
    IndexLock& lock_;
    std::size_t side_ = 0;
  };

  /// Held by a change. The caller sees to it that there is one at a time.
  class Exclusive {
   public:
    explicit Exclusive(IndexLock& lock) noexcept : lock_(lock) { acquire(); }
    Exclusive(const Exclusive&) = delete;
    Exclusive& operator=(const Exclusive&) = delete;
    ~Exclusive() { lock_.excluded_ = false; }

    /// Unlocks for long enough that a match which is spinning gets in.
    void pause() noexcept {
      lock_.excluded_ = false;
      std::this_thread::yield();
      acquire();
    }

   private:
    void acquire() noexcept {
      lock_.excluded_ = true;
      wait_until([&] { return lock_.readers_[0] == 0 && lock_.readers_[1] == 0; });
    }

    IndexLock& lock_;
  };

  [[nodiscard]] std::size_t side() const noexcept { return side_; }
  void change_sides() noexcept { side_ = 1 - side_; }
  void wait_for_other_side() const noexcept {
    wait_until([&] { return readers_[1 - side_] == 0; });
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

  std::atomic<bool> excluded_ = false;
  std::atomic<std::size_t> side_ = 0;
  std::array<std::atomic<std::uint32_t>, 2> readers_{};
};

}  // namespace latchbus::detail
