// `Kind::stale` and `Kind::writer_lost`, for a subscriber that has asked for them.
//
// Neither is a message: the subscriber works them out from its keys' times and from publishers'
// events, so a publish does nothing for them. Each report takes its place among the key's versions,
// however late the subscriber looks. An update that turns out to follow a report is held meanwhile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "subscribe/schedule.hpp"
#include "subscribe/subscription.hpp"

namespace latchbus::detail {

class Liveliness {
 public:
  /// Whether those options ask for either kind.
  [[nodiscard]] static bool is_wanted_by(const SubscriberOptions& options) noexcept;
  /// Null if the subscriber has not asked. Call it before the subscriber joins any key.
  [[nodiscard]] static std::unique_ptr<Liveliness> start_for(const Subscription& subscription);
  explicit Liveliness(const Subscription& subscription);

  /// Call it before the subscriber joins keys, or older events would be taken as news of those.
  void read_events();
  /// After the subscriber has joined keys.
  void adopt_keys();
  /// After a restart. The update that was held, if any, counts as missed.
  void restart();

  /// Gives the next report or update. `take_update(into, is_empty)` gives the next update alone.
  template <class TakeUpdate>
  bool take(Update& into, TakeUpdate&& take_update) {
    if (take_queued(into)) return true;
    const std::uint64_t now = now_ns();
    read_events();
    bool is_empty = false;
    if (take_update(into, is_empty)) {
      if (reports_ahead_ == 0) return true;
      held_ = std::move(into);
    } else if (is_empty) {
      advance_to(now);
    }
    return take_queued(into);
  }
  /// Before each version that the subscriber passes, whether or not it is delivered. `is_known` is
  /// whether it will then take the key to have a value.
  void note(const Progress& progress, const Snapshot& version, bool is_known);

  /// When `take` may have something though no update has come.
  [[nodiscard]] Clock::time_point due() const noexcept;
  [[nodiscard]] bool has_deadline() const noexcept { return deadline_ns_ != 0; }
  [[nodiscard]] bool holds_update() const noexcept { return held_.has_value(); }
  [[nodiscard]] bool holds_snapshot_value() const noexcept { return held_ && is_in_snapshot_; }

 private:
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};

  /// What a report says of a version.
  struct Summary {
    Seq seq = 0;
    std::uint64_t time_ns = 0;
    ParticipantId writer = 0;
    TypeId type = 0;
  };

  struct WatchedKey {
    Key key;
    std::string name;                    // A report may outlast the key.
    Summary last;                        // The last version that the subscriber has passed.
    bool is_reported = true;             // False while the subscriber's filters hide the key.
    std::uint64_t deadline_ns = kNever;  // Of `last`, until it has been reported.
    Schedule<std::uint64_t, WatchedKey>::Place place;

    bool has_publisher = false;
    std::uint64_t has_publisher_since_ns = 0;  // An event from before this is no news.
    Seq accounted_seq = 0;    // The publishers of versions up to this one are known to have gone.
    std::vector<Seq> losses;  // Each is to be reported once that version has been passed.
  };

  struct Report {
    Kind kind;
    const WatchedKey* watched;
    Summary version;
  };

  /// Null if it is not one of the subscriber's keys, or is gone.
  WatchedKey* find_or_add(std::uint64_t key_id);
  void forget_dropped_keys();
  void pass(WatchedKey& watched, const Snapshot& version, bool is_known);
  void report(Kind kind, const WatchedKey& watched);
  bool take_queued(Update& into);

  /// Reports the keys that have missed their deadlines by then.
  void advance_to(std::uint64_t time_ns);

  [[nodiscard]] bool has_unread_events() const noexcept;
  void note_events_read() const noexcept;
  void apply(const PublisherEvent& event);
  /// Looks at the claims of every key. `has_gap` says that some events were not seen.
  void review(bool has_gap);
  /// Returns the templates that have lost their publishers since the last call.
  [[nodiscard]] std::vector<std::uint64_t> review_templates();
  [[nodiscard]] bool has_publisher_now(const Key& key) const noexcept;
  void lose_publisher(WatchedKey& watched, Seq seq);
  void report_losses_up_to(WatchedKey& watched, Seq seq);

  const Subscription& subscription_;
  Context& bus_;
  std::uint64_t deadline_ns_;  // 0 for none.
  bool reports_writer_lost_;

  std::unordered_map<std::uint64_t, WatchedKey> keys_;  // By `Key::id`.
  std::size_t keys_at_last_forgetting_ = 0;
  Schedule<std::uint64_t, WatchedKey> deadlines_{kNever};
  std::uint64_t next_event_;
  std::vector<std::uint64_t> templates_;  // Each is a `PublisherEvent::template_id`.

  std::vector<Report> reports_;
  std::size_t next_report_ = 0;
  std::size_t reports_ahead_ = 0;  // How many of them come before the last version noted.
  bool is_in_snapshot_ = false;    // Of that version.
  std::optional<Update> held_;
};

}  // namespace latchbus::detail
