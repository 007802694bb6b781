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

#include "read/value_builder.hpp"
#include "subscribe/subscription.hpp"
#include "subscribe/waiter.hpp"

namespace latchbus::detail {

class Selector;

class Receiver {
 public:
  Receiver(const std::shared_ptr<Context>& bus, std::span<const std::string> patterns,
           const SubscriberOptions& options);
  ~Receiver();

  // For the waiter.
  bool take(Update& into);
  [[nodiscard]] bool may_have_any() const noexcept {
    return !is_routine() || lanes_.may_have_any(subscription_.slot());
  }

  [[nodiscard]] Waiter<Receiver>& waiter() noexcept { return waiter_; }

  enum class FastTake : std::uint8_t { nothing, taken, unclear };
  /// The usual `take`: of a queued value that directly follows its key's last. The update must hold
  /// nothing. All that can be is looked at before the lanes, so that little is left to do once an
  /// entry lands.
  FastTake take_fast(Update& into) {
    const SubscriberSlot& slot = subscription_.slot();
    Context& bus = subscription_.bus();
    if (!is_calm_ || bus.usability() != Status::done || slot.dirty_pages.load() != 0) [[unlikely]]
      return FastTake::unclear;
    LaneReader* const lane = lanes_.earliest(bus.cache.segment, slot);
    if (lane == nullptr) return slot.is_open() ? FastTake::nothing : FastTake::unclear;

    const LaneEntry& entry = lane->entry();
    const Form form = entry.version.form;
    if (form == Form::held) [[unlikely]]
      fetch_for_holding(*lane);
    if (entry.interest != recent_.interest && !recall(entry.interest)) return FastTake::unclear;
    Progress& progress = *recent_.progress;
    const Seq seq = entry.seq;
    if (form == Form::absent || seq != progress.last_seq.load(kRelaxed) + 1 ||
        progress.notes != (Progress::kPresent | Progress::kDelivered)) [[unlikely]] {
      return FastTake::unclear;
    }
    ValueBuilder(bus, into).take_successor(entry, recent_.name);
    if (!subscription_.is_open()) [[unlikely]]  // [hazard]
      return FastTake::unclear;
    ValueBuilder::finish(into, Kind::updated, 0);
    progress.last_seq.store(seq, kRelease);  // [seen]
    lane->pop();
    recent_.lane = lane;
    return FastTake::taken;
  }
  /// After a `take_fast` that took a value: takes the small ones of its key that are queued right
  /// behind it, and returns how many. They are whole in their entries, so there is nothing to
  /// confirm.
  std::size_t take_run(std::span<Update> batch) noexcept;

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

  /// The key of the last `take_fast`, since the next is often the same. An interest that passes to
  /// another key has no successor until `take` has been there, which forgets this.
  struct Recent {
    static constexpr std::uint32_t kNone = ~std::uint32_t{0};

    std::uint32_t interest = kNone;
    Progress* progress = nullptr;
    LaneReader* lane = nullptr;
    ValueBuilder::ShortName name{};
  };

  /// False if the key's name is long.
  bool recall(std::uint32_t interest) noexcept;
  /// Three cache misses, which should overlap.
  void fetch_for_holding(const LaneReader& lane) const noexcept {
    const Cache& cache = subscription_.bus().cache;
    const Ref block = lane.entry().version.block();
    prefetch_for_reading(cache.segment.at<ValueHeader>(block)->bytes());
    cache.hazards.prefetch(block);
    lane.begin_pop();
  }
  bool take_carefully(Update& into);

  /// Whether there is nothing to look at but the lanes.
  [[nodiscard]] bool is_routine() const noexcept {
    const SubscriberSlot& slot = subscription_.slot();
    return !pending_ && snapshot_.empty() && !dirty_.may_have_any(slot) && slot.is_open() &&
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
  void note_passed(Progress& progress, Seq seq, std::uint64_t skipped, bool known, Kind kind,
                   Update* update) noexcept;

  Subscription subscription_;
  InitialSnapshot snapshot_;
  LaneMerger lanes_;
  Recent recent_;
  DirtyReader dirty_;
  std::optional<Pending> pending_;
  std::unique_ptr<Selector> selector_;  // Null until it has had a filter.
  bool takes_bytes_;
  bool is_calm_ = false;  // It takes all updates whole, and has none but in its lanes.
  std::uint64_t missed_ = 0;
  Waiter<Receiver> waiter_;
};

}  // namespace latchbus::detail
