// What each thread needs in order to write. It is all set aside when the bus is opened, so that a
// thread's first publish allocates nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "base/clock.hpp"
#include "base/thread_numbers.hpp"
#include "channel/outbox.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

/// The blocks that a publisher or a thread retired last. They are only hints, since anyone may
/// reclaim them, but they make a steady stream of loans cost the same at any size.
class Recycler {
 public:
  void remember(const Block& block) noexcept {
    if (count_ == blocks_.size()) forget_oldest();
    at(count_++) = block;
  }

  /// Gives up and remembers the block of a version that its key no longer keeps.
  void retire(const Heap& heap, const Version& version) noexcept;

  /// Asks now, after a hand-off, whether the oldest of the latest size is free, so that the next
  /// loan need not.
  void prepare(const Segment& segment, const Heap& heap) noexcept;

  /// A block for that many bytes, from among these or else from the heap.
  Block allocate(const Heap& heap, std::size_t size, Filler filler = kAnyFiller) noexcept {
    const Block oldest = at(0);
    if (count_ == 0 || oldest.capacity() != Heap::capacity_for(size) || !heap.take_idle(oldest))
        [[unlikely]] {
      return search(heap, size, filler);
    }
    forget_oldest();
    heap.pass_to(oldest, filler);
    return oldest;
  }

 private:
  Block search(const Heap& heap, std::size_t size, Filler filler) noexcept;

  /// From the oldest.
  [[nodiscard]] Block& at(std::size_t index) noexcept {
    return blocks_[(first_ + index) % blocks_.size()];
  }
  void forget_oldest() noexcept {
    ++first_;
    --count_;
  }

  std::array<Block, 4> blocks_;
  std::size_t first_ = 0;
  std::size_t count_ = 0;
};

struct alignas(64) Writer {
  /// Says which key this thread is about to lock, so that a reaper can find it.
  void note(const Key& key) const noexcept {
    // [noted key] Pairs with the load in the reaper. The lock's own release keeps the order.
    if (slot->key.load(kRelaxed) != key.number()) slot->key.store(key.number(), kRelease);
  }

  /// Brackets a publish, from before it takes the key's lock to after it has let go.
  void enter(const Key& key) const noexcept {
    note(key);
    // [closing] [bias] Taking the lock is the fence that follows, or else `membarrier` is.
    slot->busy.store(key.number(), kRelease);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void leave() const noexcept { slot->leave(); }

  WriterSlot* slot = nullptr;
  const ThreadNumbers::Holder* thread = nullptr;  // Says which thread this is for now.
  std::uint32_t number = 0;
  std::uint32_t thread_number = 0;
  FastClock clock;
  Recycler recycler;
  Outbox outbox;
};

class Writers {
 public:
  Writers(const Cache& cache, ChannelHeader& header);
  Writers(const Writers&) = delete;
  Writers& operator=(const Writers&) = delete;
  ~Writers();

  /// The calling thread's. Null if the process or the bus has too many.
  [[nodiscard]] Writer* mine() noexcept {
    Writer& writer = (*writers_)[threads_.mine()];
    return writer.slot != nullptr ? &writer : enrol();
  }

  /// Whether this is the attachment that made the channel, from a thread that has since exited.
  [[nodiscard]] bool has_exited(const ChannelView& channel) const noexcept;
  /// How many of this process's threads have written to some bus, and have not exited.
  [[nodiscard]] std::uint32_t count_threads() const noexcept;
  /// [fork] In a forked child. A biased publish then finds no time, and need not ask about forks.
  void stop_clocks() noexcept;

 private:
  Writer* enrol() noexcept;

  const Cache& cache_;
  ChannelHeader& header_;
  bool use_cycles_;
  ThreadNumbers& threads_;
  std::unique_ptr<std::array<Writer, kMaxWritersPerProcess + 1>> writers_;  // By thread number.
};

}  // namespace latchbus::detail
