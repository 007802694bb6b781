// Takes a subscriber's updates in order, from its three sources: the values owed since it
// subscribed, its lanes, and its dirty keys.
//
// A dirty key is served by noting the time of its last value, delivering what was queued before
// that, and then delivering the value. Each key's last delivered number drops repeats and counts
// misses, so the sources may overlap freely.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "subscription.hpp"
#include "waiter.hpp"

namespace latchbus::detail {

class Selector;

class Receiver {
 public:
  Receiver(const std::shared_ptr<Attachment>& bus, std::span<const std::string> patterns,
           const SubscriberOptions& options);
  ~Receiver();

  // For the waiter.
  bool take(Update& into);
  [[nodiscard]] bool may_have_any() const noexcept {
    return !is_routine() || lanes_.may_have_any(subscription_.slot());
  }

  [[nodiscard]] Waiter<Receiver>& waiter() noexcept { return waiter_; }
  /// The waiter's `try_next`, with a short cut.
  std::optional<Update> poll();
  /// For an error that the caller could not pass on: one that would come only once comes again.
  void repeat_report() noexcept;

  void add(std::span<const std::string> patterns);
  FilterId add_filter(std::string_view text);
  bool remove_filter(FilterId id);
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

  bool take_ready(Update& into);
  bool take_entry(LaneReader& lane, Update& into);
  bool take_pending(Update& into);
  void choose_pending() noexcept;
  [[nodiscard]] Key read_key(const Progress& progress, Snapshot& last) const noexcept;

  /// Whether a version must be read before `conclude`.
  [[nodiscard]] bool must_read(const Progress& progress, bool present) const noexcept;
  /// Passes a version, which is in `update` if it had to be read. Returns whether it is delivered.
  bool conclude(Progress& progress, Seq seq, bool present, Update* update);
  bool conclude_filtered(Progress& progress, Seq seq, bool present, Update& update);
  void record(Progress& progress, Seq seq, std::uint64_t skipped, bool known, Kind kind,
              Update* update) noexcept;

  Subscription subscription_;
  OwedValues owed_;
  LaneMerger lanes_;
  Recent recent_;
  DirtyReader dirty_;
  std::optional<Pending> pending_;
  std::unique_ptr<Selector> selector_;  // Null until it has had a filter.
  bool takes_bytes_;
  std::uint64_t missed_ = 0;
  Waiter<Receiver> waiter_;
};

}  // namespace latchbus::detail
