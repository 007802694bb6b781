// Tells those who have asked that a publisher or a node has come or gone.
//
// Publishers' events go into one ring for the whole bus, and only for keys that some subscriber
// watches. Nobody waits for anybody: a reader that finds an event unfinished or overwritten looks
// at its keys' claims instead. Nodes need only a counter, since their table is short.
//
// [watch] A subscriber joins a key, and then looks at its claims. A publisher changes its claim,
// fences, and then looks at the key's subscribers. One of the two sees the other.
#pragma once

#include <cstdint>
#include <optional>

#include "channel/subscriber_table.hpp"
#include "channel/wake.hpp"

namespace latchbus::detail {

struct PublisherEvent {
  enum class Kind : std::uint8_t {
    opened,           ///< The key has a publisher, and had none.
    closed,           ///< Its last publisher has closed.
    template_opened,  ///< The subject is a `template_id`.
    review,           ///< Any key may have lost its publisher, as after a death.
  };

  /// Stands for all of one participant's key templates of one type.
  static constexpr std::uint64_t template_id(ParticipantId owner, TypeId type) noexcept {
    return std::uint64_t{owner} << 16 | type;
  }

  Kind kind = Kind::review;
  std::uint64_t subject = 0;  ///< A `Key::id`.
  Seq seq = 0;                ///< The key's, at that moment.
  std::uint64_t time_ns = 0;
};

class Announcer final : public ClaimObserver {
 public:
  Announcer(const SubscriberTable& subscribers, Waker& waker) noexcept
      : subscribers_(subscribers), waker_(waker), shared_(subscribers.header().announcements) {}

  [[nodiscard]] std::uint64_t event_count() const noexcept { return shared_.event_count.load(); }
  /// Empty if it is unfinished or has been overwritten.
  [[nodiscard]] std::optional<PublisherEvent> event(std::uint64_t number) const noexcept;
  [[nodiscard]] std::uint64_t node_changes() const noexcept { return shared_.node_changes.load(); }
  /// Whether some subscriber has asked for the key's liveliness.
  [[nodiscard]] bool is_watched(const Key& key) const noexcept;
  /// Whether that subscriber may have yet to hear of a publisher that the key has had. An event has
  /// no name, so the key must stay until then.
  [[nodiscard]] bool has_news_of(const Key& key, const SubscriberBody& subscriber) const noexcept;

  void on_first_claim(const Key& key, std::uint64_t time_ns) noexcept override;
  void on_release(const Key& key) noexcept override;
  void on_template_claim(TypeId type) noexcept override;
  void on_template_release() noexcept override;

  void on_node_change() noexcept;
  /// For whoever cleans up after the dead, and then wakes every sleeper.
  void on_death() noexcept;

 private:
  void append(const PublisherEvent& event) noexcept;
  /// Calls `visit(subscriber)` at least once on each that watches the key.
  template <class Visit>
  void for_each_watcher(const Key& key, Visit&& visit) const noexcept;
  void tell_watchers(const Key& key, const PublisherEvent& event) noexcept;
  void ask_for_review() noexcept;
  void wake_all_with(std::uint32_t flag) noexcept;

  const SubscriberTable& subscribers_;
  Waker& waker_;
  Announcements& shared_;
};

}  // namespace latchbus::detail
