// Drops keys that have no value, under the set-up lock.
//
// An erased key stays for a while, so that cursors and subscribers learn of the erase. A pass drops
// those that were already erased when the previous pass began, and that every subscriber has seen.
// A subscriber that holds back too many is suspended instead. Passes go a page at a time.
#pragma once

#include <cstdint>

#include "context/context.hpp"

namespace latchbus::detail {

class Collector {
 public:
  explicit Collector(Context& bus) noexcept : bus_(bus), state_(bus.channels.header().collector) {}

  /// Whether `step` has work, or enough time has passed for `start_pass`. Needs no lock.
  [[nodiscard]] bool is_due() const noexcept;
  [[nodiscard]] bool is_overdue() const noexcept;

  /// Visits up to one page if a pass is under way or due. Returns whether more remain.
  bool step(Slice& slice) noexcept;
  void start_pass() noexcept;
  /// Only a full bus suspends a subscriber sooner than a pass would.
  enum class Reason : std::uint8_t { full, trim };
  /// Drops all that can be dropped, however recent. It takes the lock itself, for
  /// each slice, and stops if it cannot in that time.
  void purge(Duration timeout, Reason reason) noexcept;

 private:
  [[nodiscard]] std::uint64_t churn() const noexcept;
  [[nodiscard]] std::uint64_t churn_between_passes() const noexcept;
  /// Goes on from a place of a chunk, up to the end of a page. False at the end of the pass.
  bool advance(std::uint32_t& chunk, std::uint32_t& place, Slice& slice) noexcept;
  void collect(const Key& key, Slice& slice) noexcept;
  [[nodiscard]] bool subscribers_let_go(const Key& key) const noexcept;

  Context& bus_;
  CollectorState& state_;
  bool purging_ = false;
  bool is_full_ = false;
  std::uint64_t since_epoch_ = 0;  // It passes over the pages that were last stamped before this.
};

}  // namespace latchbus::detail
