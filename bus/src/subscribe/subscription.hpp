// A subscriber's place in the bus: its slot, its patterns, and the fan-outs of its keys.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "subscribe/claimed_slot.hpp"
#include "subscribe/initial_snapshot.hpp"

namespace latchbus::detail {

class Subscription : public ClaimedSlot {
 public:
  /// Takes a slot, in which nothing is heard until `add`.
  Subscription(const std::shared_ptr<Context>& bus, const SubscriberOptions& options);

  /// If it throws, the subscriber may follow some of their keys. Adding them again does the rest.
  void add(std::span<const std::string> patterns, InitialSnapshot& snapshot);
  /// Gives up its channels, counting what they had as missed, and starts a new snapshot.
  void restart(InitialSnapshot& snapshot);

  /// From now on the bus keeps for it the bytes that its filters need.
  void mark_filtered() const noexcept;
  /// Under the set-up lock: gives it queues of its own, so that publishers can filter for it. False
  /// if the slice ran out first. It gives up on a bus that has no room.
  bool leave_shared_queues(Slice& slice);
  [[nodiscard]] bool is_filtered() const noexcept {
    return (slot().flags.load() & SubscriberSlot::kFiltered) != 0;
  }

  [[nodiscard]] const std::vector<std::string>& patterns() const noexcept { return patterns_; }
  [[nodiscard]] const SubscriberOptions& options() const noexcept { return options_; }
  [[nodiscard]] ProgressTable progress() const noexcept { return {bus().cache, slot()}; }

  /// The misses that the key's next update is to tell of.
  [[nodiscard]] std::uint64_t unreported(const Progress& progress) const noexcept;
  /// Returns the flag that the key's state must then have.
  [[nodiscard]] std::uint64_t keep_unreported(const Progress& progress, std::uint64_t count);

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

  /// The patterns are added if they are not yet, and the table gets room for those keys.
  void enter(std::span<const std::string> patterns, std::span<const Key> keys);
  /// Joins the keys, a slice at a time, and adds their values to the snapshot.
  void follow(std::span<const Key> keys, InitialSnapshot& snapshot, bool is_restarting);
  [[nodiscard]] Member member() const noexcept;
  /// Starts from the key's present version. Returns whether that is to be delivered.
  bool start_from_now(const Key& key, const Progress& progress, bool is_restarting);

  void read_ahead(const Key& key, InitialSnapshot& snapshot, InitialSnapshot::Reading& reading);
  /// Whether the program has the key's value already.
  [[nodiscard]] bool is_known_already(const Key& key, const Progress& progress);
  void report_gone(std::span<const std::string> patterns, InitialSnapshot& snapshot);

  SubscriberOptions options_;
  KnownHashes known_;
  std::vector<std::string> patterns_;
  std::unordered_map<std::string, bool> is_joined_;  // For each of those: whether all its keys are.
  std::size_t unjoined_patterns_ = 0;
  bool shares_queues_;
  std::optional<ProgressCursor> leaving_shared_queues_;      // How far it has got.
  std::unordered_map<KeyNumber, std::uint64_t> unreported_;  // For keys that have no detail.
};

}  // namespace latchbus::detail
