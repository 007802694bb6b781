// A subscriber's place in the bus: its slot, its patterns, and the values that it is owed because
// they were current when it subscribed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <latchbus/value.hpp>

#include "channel/interests.hpp"
#include "subscribe/claimed_slot.hpp"

namespace latchbus::detail {

/// A queue's worth of current values is read at once, so that publishes that follow cannot overtake
/// them. The rest are read when their turn comes.
struct InitialSnapshot {
  struct Ready {
    std::optional<std::uint32_t> interest;  // None for a known key that is gone.
    Update update;
  };

  [[nodiscard]] bool empty() const noexcept {
    return next_ready == ready.size() && next_unread == unread.size();
  }

  // Served by index, since freeing memory is no work for a hot call.
  std::vector<Ready> ready;
  std::size_t next_ready = 0;
  std::vector<std::uint32_t> unread;
  std::size_t next_unread = 0;
};

class Subscription : public ClaimedSlot {
 public:
  /// Takes a slot, in which nothing is heard until `add`.
  Subscription(const std::shared_ptr<Context>& bus, const SubscriberOptions& options);

  void add(std::span<const std::string> patterns, InitialSnapshot& snapshot);
  /// Stops hearing, frees all that is queued, and then adds the same patterns again.
  void restart(InitialSnapshot& snapshot);

  /// From now on writers send it the bytes that its filters need, and heed its screens.
  void mark_filtered() const noexcept;
  [[nodiscard]] bool is_filtered() const noexcept {
    return (slot().flags.load() & SubscriberSlot::kFiltered) != 0;
  }

  [[nodiscard]] const std::vector<std::string>& patterns() const noexcept { return patterns_; }
  [[nodiscard]] const SubscriberOptions& options() const noexcept { return options_; }

  [[nodiscard]] Interests interests() const noexcept { return {bus().cache.segment, slot()}; }

  /// Confirms that what was read so far was read while the bus still kept it for this subscriber.
  [[nodiscard]] bool is_open() const noexcept {
    // [suspended] Pairs with the compare-exchange that suspends it, which comes before any reuse.
    std::atomic_thread_fence(kAcquire);
    return slot().is_open();
  }
  void require_open() const {
    bus().require_usable();
    if (!is_open()) [[unlikely]]
      throw_lagged();
  }
  [[noreturn]] void throw_lagged() const;

 private:
  using KnownHashes = std::unordered_map<std::string, Hash>;

  /// Links the keys that the new patterns bring, and lists those whose value is owed.
  Status link(std::span<const std::string> patterns, bool owe, std::vector<std::uint32_t>& owing);
  void skip_known(std::span<const std::string> patterns, std::vector<std::uint32_t>& owing,
                  InitialSnapshot& snapshot);
  void read_ahead(std::span<const std::uint32_t> owing, InitialSnapshot& snapshot) const;

  SubscriberOptions options_;
  KnownHashes known_;
  std::vector<std::string> patterns_;
};

}  // namespace latchbus::detail
