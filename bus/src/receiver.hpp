// Takes a subscriber's updates in order, from its three sources: the values owed since it
// subscribed, its lanes, and its dirty keys.
//
// A dirty key is served by noting the time of its last value, delivering what was queued before
// that, and then delivering the value. Each key's last delivered number drops repeats and counts
// misses, so the sources may overlap freely.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "subscription.hpp"

namespace latchbus::detail {

class Receiver {
 public:
  Receiver(const std::shared_ptr<Attachment>& bus, std::span<const std::string> patterns,
           const SubscriberOptions& options);

  /// False if there is surely nothing to take and nothing to report. Cheap enough to spin on.
  [[nodiscard]] bool may_have_any() const noexcept {
    return !is_routine() || lanes_.may_have_any(subscription_.slot());
  }

  /// These never wait, and keep `fd` true to what is left.
  std::optional<Update> poll();
  bool poll(Update& into);
  bool wait(Update& into, Duration timeout);
  void interrupt() noexcept;

  int descriptor();

  void add(std::string_view pattern);
  void restart();
  [[nodiscard]] bool caught_up();
  [[nodiscard]] std::uint64_t missed() const noexcept { return missed_; }

 private:
  /// A dirty or owed key that is waiting for older entries to go first.
  struct Pending {
    std::uint32_t interest;
    Seq seq;
    std::uint64_t time_ns;
    bool owed;
    bool renewed;
  };

  /// The interest of the last entry, since the next is often the same.
  struct Recent {
    std::uint32_t interest = ~std::uint32_t{0};
    Progress* progress = nullptr;
  };

  /// Whether there is nothing to look at but the lanes.
  [[nodiscard]] bool is_routine() const noexcept {
    const SubscriberSlot& slot = subscription_.slot();
    return !pending_ && owed_.empty() && !dirty_.may_have_any(slot) && slot.is_open() &&
           subscription_.bus().usability() == Status::done;
  }

  bool take(Update& into);
  void take_ready(Update& into);
  bool take_entry(LaneReader& lane, Update& into);
  bool take_pending(Update& into);
  void choose_pending() noexcept;
  [[nodiscard]] Key read_key(const Progress& progress, Snapshot& last) const noexcept;

  [[nodiscard]] bool wants(const Progress& progress, bool present) const noexcept;
  /// Notes that the subscriber has passed a version, and completes the update if there is one.
  void record(Progress& progress, Seq seq, bool present, Update* update) noexcept;

  bool spin(Update& into, Clock::time_point until);
  bool sleep(Update& into, Clock::time_point deadline);
  void signal_if_ready() const noexcept;

  Subscription subscription_;
  OwedValues owed_;
  LaneMerger lanes_;
  Recent recent_;
  DirtyReader dirty_;
  std::optional<Pending> pending_;
  Sleeper sleeper_;
  std::uint64_t missed_ = 0;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace latchbus::detail
