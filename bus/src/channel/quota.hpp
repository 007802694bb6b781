// How much memory readers may keep alive.
//
// A holder (a subscriber's queues, or a process's values) may grow only while its own bytes fit in
// what all holders together leave of half the bus. So they never pin more than half, one alone
// never more than a quarter, and those that lag always leave room for those that do not.
//
// Adding up every holder is slow, so a holder is checked only as it crosses a multiple of a step,
// which is about a thousandth of the capacity.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "channel/layout.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

struct QueueUse {
  std::uint64_t lane_bytes = 0;
  std::uint64_t value_bytes = 0;
  std::uint64_t entries = 0;
};

class Quota {
 public:
  Quota(const Cache& cache, const ChannelHeader& channel_header) noexcept
      : cache_(cache),
        header_(channel_header),
        step_bits_(static_cast<int>(std::bit_width(cache.segment.capacity() / 2048))) {}

  [[nodiscard]] bool is_due(std::uint64_t own, std::uint64_t more) const noexcept {
    return own >> step_bits_ != (own + more) >> step_bits_;
  }
  /// The same for one of a subscriber's queues, which also has a limit of its own.
  [[nodiscard]] bool must_be_asked(const SubscriberSlot& slot, std::uint64_t queued,
                                   std::uint64_t more) const noexcept {
    if (queued + more > slot.queue_bytes.load(kRelaxed)) return true;
    return is_due(queued, more) && (slot.lanes_added.load() != 1 || !is_ample(queued + more));
  }
  [[nodiscard]] bool admits(std::uint64_t own, std::uint64_t more) const noexcept;

  [[nodiscard]] QueueUse use_of(const SubscriberSlot& slot) const noexcept;

 private:
  /// Readers cannot pin more than the bus has grown to, so a small one needs no adding up.
  [[nodiscard]] bool is_ample(std::uint64_t own) const noexcept {
    return std::max(own, cache_.segment.chunk_count() * kChunkBytes) <=
           cache_.segment.capacity() / 8;
  }

  const Cache& cache_;
  const ChannelHeader& header_;
  int step_bits_;
};

}  // namespace latchbus::detail
