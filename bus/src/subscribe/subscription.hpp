// A subscriber's place in the bus: its slot, its patterns, and the fan-outs of its keys.
#pragma once

#include <cstdint>
#include <memory>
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

  void add(std::span<const std::string> patterns, InitialSnapshot& snapshot);
  /// Gives up its channels, counting what they had as missed. Returns the keys that have a value.
  [[nodiscard]] std::vector<Progress*> restart();
  void read_ahead(std::span<Progress* const> current, InitialSnapshot& snapshot,
                  bool is_joining) const;

  /// From now on the bus keeps for it the bytes that its filters need.
  void mark_filtered() const noexcept;
  /// Under the set-up lock: gives it queues of its own, so that publishers can filter for it. It
  /// does nothing on a bus that has no room.
  void leave_shared_queues();
  [[nodiscard]] bool is_filtered() const noexcept {
    return (slot().flags.load() & SubscriberSlot::kFiltered) != 0;
  }

  [[nodiscard]] const std::vector<std::string>& patterns() const noexcept { return patterns_; }
  [[nodiscard]] const SubscriberOptions& options() const noexcept { return options_; }
  [[nodiscard]] ProgressTable progress() const noexcept { return {bus().cache, slot()}; }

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
  using Replacements = std::unordered_map<Ref, Ref>;

  // These need the set-up lock.

  /// For each fan-out that the keys have, one that has `member` in place of this slot's last name.
  [[nodiscard]] bool prepare_to_join(std::span<const Key> keys, Member member,
                                     Replacements& into) const;
  void join(std::span<const Key> keys, const Replacements& replacements) const;
  /// Joins the keys that the new patterns bring, and lists those whose value is to be delivered.
  Status link(std::span<const std::string> patterns, std::vector<Progress*>& current);
  [[nodiscard]] std::vector<Key> own_keys() const;
  [[nodiscard]] Member member() const noexcept;
  /// Starts from the key's present version. Returns how many it passes over.
  std::uint64_t start_from_now(Progress& progress, bool delivers_current,
                               std::vector<Progress*>& current) const;

  void skip_known(std::span<const std::string> patterns, std::vector<Progress*>& current,
                  InitialSnapshot& snapshot);

  SubscriberOptions options_;
  KnownHashes known_;
  std::vector<std::string> patterns_;
  bool shares_queues_;
};

}  // namespace latchbus::detail
