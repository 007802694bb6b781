// Sleeping and waking.
//
// A subscriber's `sleep` word is a count of the times that it has armed itself, and below that the
// ways it wants to be woken. Only the subscriber writes it, so a waker that dies or stops part-way
// keeps no other from trying. A waker remembers the last word that it answered, and so spends one
// system call on a sleeper however much it then publishes.
//
// [sleep] The subscriber arms, fences, and looks for updates. A writer rings for it, and then
// looks at the word. One of the two sees the other.
//
// One thread sleeps for many slots by putting them in a group, which has a slot of its own. To wake
// a member is to set its bit in `ChannelHeader::ready`, and then to wake the group. Those bits are
// never freed, so a waker that is late does no harm.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/file.hpp"
#include "channel/subscriber_table.hpp"

namespace latchbus::detail {

inline constexpr std::uint32_t kSleepsOnFutex = 1;
inline constexpr std::uint32_t kSleepsOnFifo = 2;
inline constexpr std::uint32_t kSleepsInGroup = 4;
inline constexpr std::uint32_t kSleepModes = kSleepsOnFutex | kSleepsOnFifo | kSleepsInGroup;

/// Tells a member of a `Position` that is ringing, whose link to the next is `next`, or else sets
/// one of the doorbell's flags. Wake it afterwards.
inline void ring(SubscriberSlot& slot, Member member, Ref news,
                 std::atomic<Ref>* next = nullptr) noexcept {
  for (Doorbell seen = slot.doorbell.load(); seen.incarnation == member.incarnation;) {
    if (next != nullptr) next->store(seen.news & ~Doorbell::kFlags, kRelaxed);
    const Ref kept = next != nullptr ? seen.news & Doorbell::kFlags : seen.news;
    // [doorbell] [sleep] Pairs with the exchange in `Inbox::answer_doorbell`.
    if (slot.doorbell.compare_exchange_weak(seen, {kept | news, seen.incarnation})) return;
  }
}

class Waker {
 public:
  explicit Waker(const SubscriberTable& subscribers);

  [[nodiscard]] bool is_needed(std::uint32_t subscriber) const noexcept {
    const std::uint32_t sleep = subscribers_.slot(subscriber).sleep.load();  // [sleep]
    return (sleep & kSleepModes) != 0 &&
           answered_[subscriber % kRemembered].load(kRelaxed) != answer(subscriber, sleep);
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
  void keep_own_fifo(std::uint32_t subscriber);

 private:
  /// Writers keep descriptors for this many subscribers' slots, and as many listeners'. The rest
  /// are opened for each wake-up, so that a bus cannot use up a program's descriptors.
  static constexpr std::uint32_t kKeptFifos = 64;
  static constexpr std::uint32_t kRemembered = 2039;  // A prime, so that the two ranges differ.

  struct KeptFifo {
    std::atomic<bool> claimed;
    std::atomic<bool> ready;
    File file;
  };
  struct FifoPage {
    ~FifoPage() { delete fifos.load(); }
    std::atomic<std::array<KeptFifo, kKeptFifos>*> fifos = nullptr;
  };

  static std::uint64_t answer(std::uint32_t subscriber, std::uint32_t sleep) noexcept {
    return std::uint64_t{subscriber} << 32 | sleep;
  }
  void make_fifo_page(std::uint32_t subscriber);
  [[nodiscard]] KeptFifo* kept_fifo(std::uint32_t subscriber) const noexcept;
  void keep_fifo(std::uint32_t subscriber) noexcept;
  [[nodiscard]] bool try_wake(std::uint32_t subscriber) noexcept;
  /// Wakes it in the ways that `sleep` asks for, but for its group.
  [[nodiscard]] bool signal(std::uint32_t subscriber, std::uint32_t sleep) noexcept;
  void mark_ready(std::uint32_t subscriber) const noexcept;
  [[nodiscard]] bool signal_fifo(std::uint32_t subscriber) noexcept;

  const SubscriberTable& subscribers_;
  const Segment& segment_;
  std::array<Word, kRemembered> answered_{};
  std::array<FifoPage, kSlotLimit / kKeptFifos> fifo_pages_{};
  alignas(64) std::atomic<bool> owes_ = false;
};

/// The sleepers that a publish has rung for. It wakes them after unlocking, so that one that wakes
/// to write the key finds it free. If the writer dies first, its reaper wakes everyone.
class Wakeups {
 public:
  Wakeups(Waker& waker, bool deferred) noexcept : waker_(waker), deferred_(deferred) {}

  void add(std::uint32_t subscriber) noexcept {
    if (!waker_.is_needed(subscriber)) return;
    if (count_ == sleepers_.size()) make();
    sleepers_[count_++] = static_cast<std::uint16_t>(subscriber);
  }
  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }
  void make() noexcept {
    for (const std::uint16_t sleeper : std::span(sleepers_).first(std::exchange(count_, 0))) {
      waker_.wake(sleeper, deferred_);
    }
  }

 private:
  Waker& waker_;
  bool deferred_;
  std::size_t count_ = 0;
  std::array<std::uint16_t, 256> sleepers_;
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

  /// From the next announcement on, whoever would wake this slot wakes that one too.
  void join_group(std::uint32_t group) noexcept;
  void leave_group() noexcept { is_in_group_ = false; }

 private:
  void announce(std::uint32_t modes) noexcept;

  const Segment& segment_;
  SubscriberSlot& slot_;
  std::uint32_t subscriber_;
  std::uint32_t wakeups_ = 0;
  bool is_in_group_ = false;
  File fifo_;
};

}  // namespace latchbus::detail
