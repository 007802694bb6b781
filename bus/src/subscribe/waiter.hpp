// How a subscriber or a stream's consumer waits: spinning, sleeping on its futex, or through a
// descriptor.
//
// A source has `take(into)`, and `may_have_any()`, which is false only if there is surely nothing
// to take or to report, and is cheap enough to spin on. It may also have `due()`: a time at which
// it may have something though nobody wakes it. And it may have `prepare_to_sleep()`, which is
// false if it cannot yet be sure of being woken.
#pragma once

#include <atomic>
#include <optional>

#include "base/backoff.hpp"
#include "subscribe/claimed_slot.hpp"

namespace latchbus::detail {

inline const Duration kUsualSpin = SubscriberOptions{}.spin;

template <class Source>
class Waiter {
 public:
  Waiter(Source& source, const ClaimedSlot& claimed, Duration spin) noexcept
      : source_(source),
        claimed_(claimed),
        sleeper_(claimed.bus().cache.segment, claimed.slot(), claimed.number()),
        spin_(spin) {}

  /// Never waits, and keeps the descriptor true to what is left.
  template <class Item>
  bool poll(Item& into) {
    if (source_.take(into)) return true;
    if (!sleeper_.has_fifo()) return false;
    sleeper_.rearm_fifo();
    // Whatever slipped in before the rearming gets no token from its writer.
    if (prepare_to_sleep() && !source_.may_have_any()) return false;
    sleeper_.signal_fifo();
    return source_.take(into);
  }

  template <class Item>
  bool wait(Item& into, Duration timeout) {
    // Before any item, so that a loop on `next` can be stopped however busy it is.
    if (interrupted_.load(kRelaxed) && interrupted_.exchange(false)) return false;
    if (source_.take(into)) return true;
    const Clock::time_point deadline = deadline_after(timeout);
    const Duration spin_time = std::min(spin_, timeout);
    if (spin_time > Duration::zero() && spin(into, deadline_after(spin_time))) return true;
    if (sleep(into, deadline)) return true;
    return !interrupted_.exchange(false) && poll(into);
  }

  // g++ would zero all of an optional that starts empty.
  template <class Item>
  std::optional<Item> try_next() {
    std::optional<Item> item(std::in_place);
    if (!poll(*item)) item.reset();
    return item;
  }
  template <class Item>
  std::optional<Item> next(Duration timeout) {
    std::optional<Item> item(std::in_place);
    if (!wait(*item, timeout)) item.reset();
    return item;
  }

  void interrupt() noexcept {
    if (claimed_.bus().forked()) return;
    interrupted_.store(true);
    sleeper_.rouse();
  }

  [[nodiscard]] bool has_descriptor() const noexcept { return sleeper_.has_fifo(); }
  int descriptor() {
    claimed_.bus().require_usable();
    if (!sleeper_.has_fifo()) {
      sleeper_.open_fifo();
      claimed_.bus().channels.waker.keep_own_fifo(claimed_.number());
      signal_if_ready();
    }
    return sleeper_.descriptor();
  }
  /// For when the source has got something by its own doing.
  void signal_if_ready() const noexcept {
    if (sleeper_.has_fifo() && (!prepare_to_sleep() || source_.may_have_any()))
      sleeper_.signal_fifo();
  }

 private:
  static constexpr int kPollsPerClockReading = 128;
  /// With no maintenance thread to wake it, a sleeper must look for itself whether the bus is still
  /// there.
  static constexpr Duration kLongestUnattendedSleep = std::chrono::milliseconds(100);

  static constexpr Duration kUnsureSleep = std::chrono::milliseconds(1);

  [[nodiscard]] bool prepare_to_sleep() const noexcept {
    if constexpr (requires { source_.prepare_to_sleep(); }) return source_.prepare_to_sleep();
    return true;
  }

  template <class Item>
  bool spin(Item& into, Clock::time_point until) {
    do {
      for (int polls = 0; polls < kPollsPerClockReading; ++polls) {
        if (!source_.may_have_any()) continue;
        if (source_.take(into)) return true;
        break;  // It may have taken long to find nothing.
      }
    } while (!interrupted_.load(kRelaxed) && Clock::now() < until);
    return false;
  }

  template <class Item>
  bool sleep(Item& into, Clock::time_point deadline) {
    while (!interrupted_.load() && Clock::now() < deadline) {
      Clock::time_point until = deadline;
      if constexpr (requires { source_.due(); }) until = std::min(until, source_.due());
      if (!claimed_.bus().has_threads()) {
        until = std::min(until, deadline_after(kLongestUnattendedSleep));
      }
      if (!prepare_to_sleep()) until = std::min(until, deadline_after(kUnsureSleep));
      sleeper_.arm();
      if (!source_.may_have_any() && !interrupted_.load()) sleeper_.wait(until);
      sleeper_.disarm();
      if (source_.take(into)) return true;
    }
    return false;
  }

  Source& source_;
  const ClaimedSlot& claimed_;
  Sleeper sleeper_;
  Duration spin_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace latchbus::detail
