// Sleeping and waking.
//
// A subscriber's `sleep` word is a count of the times that it has armed itself, and below that the
// ways it wants to be woken. Only the subscriber writes it, so a waker that dies or stops part-way
// keeps no other from trying. A waker remembers the last word that it answered, and so spends one
// system call on a sleeper however much it then publishes.
//
// [sleep] The subscriber arms, fences, and looks for updates. A writer publishes, fences, and looks
// at the word. One of the two sees the other.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/file.hpp"
#include "channel/layout.hpp"
#include "segment/segment.hpp"

namespace latchbus::detail {

inline constexpr std::uint32_t kSleepsOnFutex = 1;
inline constexpr std::uint32_t kSleepsOnFifo = 2;
inline constexpr std::uint32_t kSleepModes = kSleepsOnFutex | kSleepsOnFifo;

class Waker {
 public:
  Waker(const Segment& segment, ChannelHeader& channel_header) noexcept
      : segment_(segment), header_(channel_header) {}

  static bool may_sleep(const SubscriberSlot& slot) noexcept {
    return (slot.sleep.load() & kSleepModes) != 0;  // [sleep]
  }
  [[nodiscard]] bool is_needed(std::uint32_t subscriber) const noexcept {
    const std::uint32_t sleep = header_.subscribers[subscriber].sleep.load();  // [sleep]
    return (sleep & kSleepModes) != 0 && sleep != answered_[subscriber].load(kRelaxed);
  }
  /// If `deferred`, it makes no system call, and leaves the wake-up owed.
  void wake(std::uint32_t subscriber, bool deferred = false) noexcept;
  void wake_all() noexcept;
  /// Makes the wake-ups that any process owes.
  void pay_owed() noexcept;
  /// The same if this attachment has deferred any since the last call, and otherwise nothing.
  void pay_if_owing() noexcept {
    if (replace_if(owes_, true, false)) pay_owed();
  }
  /// For this process's own subscribers, which must be woken even once the FIFO's name is deleted.
  void keep_fifo(std::uint32_t subscriber) noexcept;

 private:
  /// Writers keep descriptors for these slots. The rest are opened for each wake-up, so that a bus
  /// cannot use up a program's descriptors.
  static constexpr std::uint32_t kKeptFifos = 64;

  struct KeptFifo {
    std::atomic<bool> claimed;
    std::atomic<bool> ready;
    File file;
  };

  [[nodiscard]] bool try_wake(std::uint32_t subscriber) noexcept;
  [[nodiscard]] bool signal_fifo(std::uint32_t subscriber) noexcept;

  const Segment& segment_;
  ChannelHeader& header_;
  std::array<std::atomic<std::uint32_t>, kMaxSubscribers> answered_{};
  std::array<KeptFifo, kMaxSubscribers> fifos_{};
  alignas(64) std::atomic<bool> owes_ = false;
};

/// The subscriber's side.
class Sleeper {
 public:
  Sleeper(const Segment& segment, SubscriberSlot& slot, std::uint32_t subscriber) noexcept
      : segment_(segment), slot_(slot), subscriber_(subscriber) {}

  /// Look for updates after this, and only then `wait`.
  void arm() noexcept;
  /// May return early.
  void wait(Clock::time_point deadline) const noexcept;
  void disarm() noexcept { announce(0); }
  /// Ends a `wait`. Safe from any thread or signal handler.
  void rouse() const noexcept;

  [[nodiscard]] bool has_fifo() const noexcept { return static_cast<bool>(fifo_); }
  [[nodiscard]] int descriptor() const noexcept { return fifo_.descriptor(); }
  /// After each of these, look for updates, and `signal_fifo` if there may be any.
  void open_fifo();
  void rearm_fifo() noexcept;
  void signal_fifo() const noexcept;

 private:
  void announce(std::uint32_t modes) noexcept;

  const Segment& segment_;
  SubscriberSlot& slot_;
  std::uint32_t subscriber_;
  std::uint32_t wakeups_ = 0;
  File fifo_;
};

}  // namespace latchbus::detail
