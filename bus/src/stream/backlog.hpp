// The messages that one consumer has passed and that were not yet settled, which it may have to
// take after all. Each is either ready to be looked at, or waits for a time. Where order by key
// matters, that holds only for each key's earliest message, and the others queue behind it.
//
// Every consumer works this out for itself from the log and the acknowledgements, so keeping a key
// in order needs nothing more in shared memory.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "log/ack_table.hpp"

namespace latchbus::detail {

class Backlog {
 public:
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};

  /// `key` is a hash, or 0 for a message that waits for no other.
  [[nodiscard]] bool is_blocked(Hash key) const { return key != 0 && followers_.contains(key); }
  /// Puts a message after the earlier ones of its key. Call it in the order of the offsets.
  void keep_in_order(Offset offset, Hash key);

  // A message may be listed more than once, which costs only another look.

  void look_now(Offset offset);
  void look_at(std::uint64_t time_ms, Offset offset);
  /// Makes ready the messages whose time has come.
  void advance_to(std::uint64_t time_ms);
  /// Makes every message ready, and forgets those that are settled or listed twice.
  void look_at_all(const AckTable& acks);

  /// The oldest message that is ready and not settled. It stays until `pass`.
  [[nodiscard]] std::optional<Offset> next(const AckTable& acks);
  void pass() noexcept;

  [[nodiscard]] bool has_ready() const noexcept { return !ready_.empty(); }
  [[nodiscard]] bool is_empty() const noexcept { return ready_.empty() && timers_.empty(); }
  [[nodiscard]] std::uint64_t due_ms() const noexcept {
    return timers_.empty() ? kNever : timers_.front().time_ms;
  }
  /// Whether so many have been added that `look_at_all` would pay for itself.
  [[nodiscard]] bool needs_pruning() const noexcept { return timers_.size() >= prune_at_size_; }

 private:
  static constexpr std::size_t kLeastSizeToPrune = 256;

  struct Timer {
    std::uint64_t time_ms;
    Offset offset;
  };

  /// The message itself, or if it is settled the next of its key that is not. 0 if there is none.
  Offset first_unsettled(Offset offset, const AckTable& acks);

  // Both are heaps, with the earliest first.
  std::vector<Offset> ready_;
  std::vector<Timer> timers_;
  std::size_t prune_at_size_ = kLeastSizeToPrune;

  std::unordered_map<Offset, Hash> heads_;                 // Each key's earliest message.
  std::unordered_map<Hash, std::list<Offset>> followers_;  // For each key that has a head.
};

}  // namespace latchbus::detail
