// How a subscriber or a stream's consumer waits: spinning, sleeping on its futex, or through a
// descriptor.
//
// A source has `take(into)`, and `may_have_any()`, which is false only if there is surely nothing
// to take or to report, and is cheap enough to spin on. It may also have `due()`: a time at which
// it may have something though nobody wakes it, and with it `has_due_times()`, which is false if
// that is never needed. And it may have `prepare_to_sleep()`, which is
// false if it cannot yet be sure of being woken.
#pragma once

#include <algorithm>
#include <optional>

#include "base/backoff.hpp"
#include "subscribe/waitable.hpp"

namespace latchbus::detail {

inline const Duration kUsualSpin = SubscriberOptions{}.spin;

template <class Source>
class Waiter final : public Waitable {
 public:
  Waiter(Source& source, const ClaimedSlot& claimed, Duration spin) noexcept
      : Waitable(claimed), source_(source), spin_(spin) {}

  /// Never waits, and keeps the descriptor true to what is left.
  template <class Item>
  bool poll(Item& into) {
    if (source_.take(into)) return true;
    if (!sleeper_.has_fifo()) return false;
    return rearm_descriptor() && source_.take(into);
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

  int descriptor() {
    bus().require_usable();
    if (descriptor_ < 0) {
      descriptor_ = open_descriptor(has_due_times());
      signal_if_ready();
    }
    return descriptor_;
  }
  /// For when the source has got something by its own doing.
  void signal_if_ready() noexcept {
    if (sleeper_.has_fifo()) make_readable_at(prepare_to_sleep() ? next_look() : kAtOnce);
    if (observer_ != nullptr) observer_->on_change();
  }

  [[nodiscard]] bool is_ready(Clock::time_point now) const noexcept override {
    return next_look() <= now;
  }
  [[nodiscard]] Clock::time_point park() noexcept override {
    const Clock::time_point limit = prepare_and_limit_sleep();
    sleeper_.disarm();  // A new announcement, which writers answer anew.
    return std::min(limit, next_look());
  }

 private:
  static constexpr int kPollsPerClockReading = 128;
  static constexpr Duration kUnsureSleep = std::chrono::milliseconds(1);

  [[nodiscard]] bool prepare_to_sleep() const noexcept {
    if constexpr (requires { source_.prepare_to_sleep(); }) return source_.prepare_to_sleep();
    return true;
  }

  /// Prepares to sleep, and returns when to wake in any case.
  [[nodiscard]] Clock::time_point prepare_and_limit_sleep() const noexcept {
    return prepare_to_sleep() ? kNotUntilWoken : deadline_after(kUnsureSleep);
  }
  [[nodiscard]] bool has_due_times() const noexcept {
    if constexpr (requires { source_.has_due_times(); }) return source_.has_due_times();
    return requires { source_.due(); };
  }
  [[nodiscard]] Clock::time_point due() const noexcept {
    if constexpr (requires { source_.due(); }) return source_.due();
    return kNotUntilWoken;
  }
  [[nodiscard]] Clock::time_point next_look() const noexcept {
    return source_.may_have_any() ? kAtOnce : due();
  }

  /// Returns whether there may be something after all.
  [[gnu::noinline]] bool rearm_descriptor() noexcept {
    sleeper_.rearm_fifo();
    // Whatever slipped in before the rearming gets no token from its writer.
    return make_readable_at(prepare_to_sleep() ? next_look() : kAtOnce);
  }

  template <class Item>
  bool spin(Item& into, Clock::time_point until) {
    for (;;) {
      for (int polls = 0; polls < kPollsPerClockReading; ++polls) {
        if (!source_.may_have_any()) continue;
        if (source_.take(into)) return true;
        break;  // It may have taken long to find nothing.
      }
      const Clock::time_point now = Clock::now();
      if (due() <= now && source_.take(into)) return true;
      if (interrupted_.load(kRelaxed) || now >= until) return false;
    }
  }

  template <class Item>
  bool sleep(Item& into, Clock::time_point deadline) {
    while (!interrupted_.load() && Clock::now() < deadline) {
      const Clock::time_point limit =
          std::min({deadline, limit_of_sleep_on(bus()), prepare_and_limit_sleep()});
      sleeper_.arm();
      const Clock::time_point until = std::min(limit, next_look());
      if (until != kAtOnce && !interrupted_.load()) sleeper_.wait(until);
      sleeper_.disarm();
      if (source_.take(into)) return true;
    }
    return false;
  }

  Source& source_;
  Duration spin_;
  int descriptor_ = -1;
};

}  // namespace latchbus::detail
