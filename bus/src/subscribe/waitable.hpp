// Something that can be waited for, as a loop that waits for many things sees it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/backoff.hpp"
#include "subscribe/alarm.hpp"
#include "subscribe/claimed_slot.hpp"

namespace latchbus::detail {

/// As a time to look again.
inline constexpr Clock::time_point kAtOnce{};
inline constexpr Clock::time_point kNotUntilWoken = Clock::time_point::max();

/// With no maintenance thread to wake it, a sleeper must look for itself whether the bus is still
/// there.
inline Clock::time_point limit_of_sleep_on(const Context& bus) noexcept {
  return bus.has_threads() ? kNotUntilWoken : deadline_after(std::chrono::milliseconds(100));
}

class Waitable {
 public:
  /// Both are called on the thread that is using the handle.
  class Observer {
   public:
    /// It may have got something by its own doing, for which nobody will wake it.
    virtual void on_change() noexcept = 0;
    virtual void on_destruction() noexcept = 0;

   protected:
    ~Observer() = default;
  };

  Waitable(const Waitable&) = delete;
  Waitable& operator=(const Waitable&) = delete;

  [[nodiscard]] Context& bus() const noexcept { return claimed_.bus(); }
  [[nodiscard]] std::uint32_t slot_number() const noexcept { return claimed_.number(); }

  /// False only if there is surely nothing to take or to report. Cheap enough to spin on.
  [[nodiscard]] virtual bool is_ready(Clock::time_point now) const noexcept = 0;
  /// Asks to be woken through its group. Returns when to look at it though it has not been.
  [[nodiscard]] virtual Clock::time_point park() noexcept = 0;

  [[nodiscard]] bool is_in_a_group() const noexcept { return observer_ != nullptr; }
  /// The result expires when this is destroyed, even if it has left the group by then.
  std::weak_ptr<void> join_group(std::uint32_t group, Observer& observer);
  void leave_group() noexcept;

  /// Safe from any thread or signal handler.
  void interrupt() noexcept;
  [[nodiscard]] bool has_descriptor() const noexcept { return sleeper_.has_fifo(); }

 protected:
  explicit Waitable(const ClaimedSlot& claimed) noexcept
      : claimed_(claimed),
        sleeper_(claimed.bus().cache.segment, claimed.slot(), claimed.number()) {}
  ~Waitable();

  /// Makes what is missing of the descriptor, and returns it.
  int open_descriptor(bool has_due_times);
  /// Makes the descriptor readable at that time, if there is one, and returns whether that is now.
  bool make_readable_at(Clock::time_point time) noexcept;

  const ClaimedSlot& claimed_;
  Sleeper sleeper_;
  std::atomic<bool> interrupted_ = false;
  Observer* observer_ = nullptr;

 private:
  std::optional<Alarm> alarm_;
  std::shared_ptr<void> lifetime_;
};

}  // namespace latchbus::detail
