// Takes a subscriber's updates in order: its initial snapshot, the frames in its channels, and the
// last values of keys whose frames it has lost.
//
// Each key's last number drops repeats and counts misses, so the three may overlap freely. There is
// one way through all of them, `take_carefully`. The fast path serves runs of frames that need none
// of its decisions: values of one key that directly follow its last. A large value is a run by
// itself.
#pragma once

#include <cstdint>
#include <memory>

#include <latchbus/update_view.hpp>

#include "subscribe/inbox.hpp"
#include "subscribe/liveliness.hpp"
#include "subscribe/recovery.hpp"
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
  bool take(Update& into) {
    if (!can_go_on()) return take_from_new_run(into);
    take_from_run(into);
    return true;
  }
  [[nodiscard]] bool may_have_any() const noexcept {
    return !has_only_frames() || has_kept_ || inbox_.may_have_any() || !is_usable();
  }
  bool prepare_to_sleep() noexcept { return !is_usable() || inbox_.park_all(); }
  [[nodiscard]] bool has_due_times() const noexcept {
    return liveliness_ && liveliness_->has_deadline();
  }
  [[nodiscard]] Clock::time_point due() const noexcept {
    return liveliness_ ? liveliness_->due() : kNotUntilWoken;
  }

  [[nodiscard]] Waiter<Receiver>& waiter() noexcept { return waiter_; }

  /// For `Subscriber::poll`: up to `most` views, or null. They stay good until `end_views`.
  const ViewRun* begin_views(std::size_t most);
  void end_views(std::size_t handled) noexcept;

  /// For an error that the caller could not pass on: one that would come only once comes again.
  void repeat_report() noexcept;

  void add(std::span<const std::string> patterns);
  FilterId add_filter(std::string_view text);
  bool remove_filter(FilterId id);
  void restart();
  [[nodiscard]] bool caught_up();
  [[nodiscard]] std::uint64_t missed() const;

 private:
  static constexpr std::size_t kLongestRun = 256;

  enum class Found : std::uint8_t { nothing, run, large_value, unclear };
  enum class Taken : std::uint8_t { update, nothing, gave_up };
  enum class Until : std::uint8_t { empty, end_of_transaction };

  /// The key of the last run, since the next is often the same.
  struct RecentKey {
    KeyNumber number = 0;
    Word* state = nullptr;  // Of its `Progress`.
    std::size_t name_size = 0;
    alignas(8) std::array<char, ValueBuilder::kShortKeyBytes> name{};
  };

  /// A version that must be taken before a transaction can end. Its frame may not be in sight yet.
  struct Awaited {
    KeyNumber number = 0;
    Seq seq = 0;
    bool has_others = false;  // They are looked for again once this one has come.
  };

  [[nodiscard]] bool is_usable() const noexcept {
    return subscription_.bus().usability() == Status::done && subscription_.slot().is_open();
  }
  [[nodiscard]] bool has_only_frames() const noexcept {
    return snapshot_.empty() && recovery_.is_idle();
  }
  /// Whether what is left of the last run is still what comes next.
  [[nodiscard]] bool can_go_on() const noexcept {
    return run_.count_ != 0 && is_plain_ && is_usable() && source_->is_lapped.load(kRelaxed) == 0;
  }
  /// Has the next take go the careful way, which decides anew whether the fast path will do.
  void leave_fast_path();
  void update_fast_path() noexcept;

  // The fast path, in receiver.cpp.
  Found find_run(std::size_t most) noexcept;
  /// Whether that version directly follows its key's last, and is an update. If so the key is
  /// recent.
  [[nodiscard]] bool is_successor(KeyNumber number, Seq seq) noexcept;
  /// False if the key's name is long.
  [[nodiscard]] bool recall(const Progress& progress) noexcept;
  /// Describes a run that is unlike the last.
  [[nodiscard]] Found start_run(Position& position) noexcept;
  [[nodiscard]] std::size_t length_of_run(const Position& position, const Frame& first,
                                          std::size_t most) noexcept;
  /// Ends the run where another writer's frame comes first.
  void stop_before_others() noexcept;
  /// On catching up.
  void end_streak() noexcept;
  void plan_to_hold_back(std::uint32_t streak) noexcept;
  void hold_back() noexcept;
  bool take_from_new_run(Update& into);
  void take_from_run(Update& into) noexcept {
    ValueBuilder::copy_view(run_.first(), into);
    pass(1);
  }
  const ViewRun* lend_run() noexcept {
    is_plain_ = false;
    is_polling_ = true;
    return &run_;
  }
  const ViewRun* view_carefully();
  void end_careful_view() noexcept;
  void pass(std::size_t count) noexcept {
    // [seen] Pairs with the acquire in the collector, which may now drop the key and reuse all
    // this.
    recent_.state->store(run_.first_.seq_ + count - 1, kRelease);
    if (run_shape_ != 0) [[likely]] {
      Inbox::pass_frames(*source_, count, count * run_.stride_);
    } else {
      inbox_.advance(*source_, static_cast<std::uint32_t>(count));
    }
    run_.skip(count);
  }

  // The careful way, in receiver_steps.cpp. Each step returns whether it delivered.
  bool take_carefully(Update& into);
  Taken take_update(Update& into, Until until);
  Taken take_update_or_report(Update& into, Until until);
  [[nodiscard]] bool has_snapshot_left() noexcept {
    return !snapshot_.is_delivered(subscription_.progress()) ||
           (liveliness_ && liveliness_->holds_snapshot_value());
  }
  bool take_next(Update& into, bool& is_empty);
  bool take_ready(const InitialSnapshot::Ready& ready, Update& into);
  bool take_frame(Position& position, Update& into);
  /// For one that the fast path has found, so that there is nothing to decide.
  bool take_large_value(Update& into);
  bool take_last_value(const Progress& progress, Update& into, std::uint64_t joined_ns = 0);
  /// Whether a key's last value must wait, since its frame, or an older one, may be yet to come.
  [[nodiscard]] bool must_wait(const Progress& progress, const Offer& offer) noexcept;
  /// Fills the update. False if the version must be read again.
  template <class Confirm>
  bool read(KeyNumber number, const Snapshot& snapshot, const void* copied_bytes, Confirm&& confirm,
            Update& into);
  /// The same from a frame. False if its large value has gone.
  bool read_frame(const Position& position, const Snapshot& snapshot, Update& into);
  [[nodiscard]] bool is_wanted(const Progress& progress, const Offer& offer) const noexcept;
  /// Passes a version that `read` has had. One from before its key was joined meets the filters
  /// that there were at `joined_ns`.
  bool conclude(const Progress& progress, const Offer& offer, Update& update,
                std::uint64_t joined_ns = 0);

  // Transactions, in receiver_marks.cpp.
  bool take_and_mark(Update& into);
  /// Before taking a frame, or a version from the key itself.
  void note_frame(const Position& position, const Progress& progress) noexcept;
  void note_last_value(const Progress& progress, const Offer& offer) noexcept;
  /// For a key's last version that is left to come by its frame.
  void note_awaited(const Progress& progress, const Offer& offer) noexcept;
  bool is_awaiting() noexcept;
  /// Whether what it has taken so far may include only part of a transaction.
  bool is_still_in_transaction() noexcept;

  Subscription subscription_;
  const Header& header_;
  Inbox inbox_;
  bool is_plain_ = false;    // It takes every update whole, and has none but in its channels.
  bool is_polling_ = false;  // A handler has views.
  bool takes_bytes_;
  ViewRun run_;
  // Of each of its frames, and of any that may carry it on. 0 if it is a batch, or is void.
  std::uint64_t run_shape_ = 0;
  TypeId run_type_ = 0;
  Position* source_ = nullptr;  // Of the run. Null if it is a view of `viewed_`.
  std::uint32_t streak_ = 0;    // Messages since it last caught up.
  std::uint32_t stale_frames_ = 0;
  std::uint64_t streak_start_ns_ = 0;
  std::uint64_t hold_back_until_ns_ = 0;
  std::uint64_t last_offer_ns_ = 0;  // The time of the last version that `conclude` had.
  RecentKey recent_;
  InitialSnapshot snapshot_;
  Recovery recovery_;
  std::unique_ptr<Selector> selector_;  // Null until it has had a filter.
  std::unique_ptr<Liveliness> liveliness_ = Liveliness::start_for(subscription_);  // Or null.
  Waiter<Receiver> waiter_;
  Update viewed_;
  std::uint64_t store_seen_ns_ = 0;  // When a stored version first had to wait for frames.
  bool is_in_transaction_ = false;
  bool has_kept_ = false;
  bool kept_is_initial_ = false;  // It may be of the initial snapshot.
  std::uint64_t horizon_ns_ = 0;  // Of the newest version that came from a key.
  Awaited awaited_;
  Update kept_;  // The next to be delivered.
};

}  // namespace latchbus::detail
