// How much memory readers may keep alive.
//
// A holder is a queue, with its terms and its large values, or a process's values. It may grow only
// while own <= capacity / 2 - total held. So all together never pin more than half, one alone never
// more than a quarter, and those that lag always leave room for those that do not.
//
// Adding up every holder is slow, so a holder is checked only as it adds a term, or as its values
// cross a multiple of a step, which is about a thousandth of the capacity.
#pragma once

#include <bit>
#include <cstdint>

#include "channel/backlog.hpp"

namespace latchbus::detail {

class Quota {
 public:
  explicit Quota(const SubscriberTable& subscribers) noexcept
      : subscribers_(subscribers),
        cache_(subscribers.cache()),
        step_bits_(static_cast<int>(std::bit_width(cache_.segment.capacity() / 2048))) {}

  [[nodiscard]] bool is_due(std::uint64_t own, std::uint64_t more) const noexcept {
    return own >> step_bits_ != (own + more) >> step_bits_;
  }
  /// Whether a holder that has `own` may take `more`.
  [[nodiscard]] bool admits(std::uint64_t own, std::uint64_t more) const noexcept {
    return is_ample(own + more) || total() + own + 2 * more <= cache_.segment.capacity() / 2;
  }
  /// The most that a queue's large values may keep alive.
  [[nodiscard]] std::uint64_t for_values(const ChannelView& channel,
                                         const Queue& queue) const noexcept;

  [[nodiscard]] std::uint64_t use_of(const ChannelView& channel, const Queue& queue) const noexcept;

 private:
  /// Readers cannot pin more than the bus has grown to, so a small one needs no adding up.
  [[nodiscard]] bool is_ample(std::uint64_t own) const noexcept {
    return std::max(own, cache_.segment.chunk_count() * kChunkBytes) <=
           cache_.segment.capacity() / 8;
  }
  [[nodiscard]] std::uint64_t total() const noexcept;

  const SubscriberTable& subscribers_;
  const Cache& cache_;
  int step_bits_;
};

}  // namespace latchbus::detail
