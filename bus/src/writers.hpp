// What each thread needs in order to write. It is all set aside when the bus is opened, so that a
// thread's first publish allocates nothing.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "clock.hpp"
#include "push_layout.hpp"
#include "store.hpp"

namespace latchbus::detail {

/// The blocks that a thread retired last. They are only hints, since anyone may reclaim them, but
/// they make a steady stream of loans cost the same at any size.
class Recycler {
 public:
  void remember(const Block& block) noexcept {
    if (count_ == blocks_.size()) forget(0);
    blocks_[count_++] = block;
  }

  /// Asks now, after a hand-off, whether the oldest is free, so that the next loan need not.
  void prepare(const Segment& segment, const Heap& heap) const noexcept;

  /// A block for that many bytes, from among these or else from the heap.
  Block allocate(const Heap& heap, std::size_t size) noexcept;

 private:
  void forget(std::size_t index) noexcept {
    for (--count_; index < count_; ++index) blocks_[index] = blocks_[index + 1];
  }

  std::array<Block, 4> blocks_;  // Oldest first.
  std::size_t count_ = 0;
};

struct alignas(128) Writer {
  /// Says which key this thread is about to lock, so that a reaper can find it.
  void note(const Key& key) const noexcept {
    // [noted key] Pairs with the load in the reaper. The lock's own release keeps the order.
    if (slot->key.load(kRelaxed) != key.number()) slot->key.store(key.number(), kRelease);
  }

  WriterSlot* slot = nullptr;
  std::uint32_t number = 0;
  FastClock clock;
  Recycler recycler;
};

/// This thread's number in its process plus 1, or 0 before it has one. An exiting thread gives its
/// number back, and the next thread carries on with its writers.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::uint32_t thread_ticket;

class Writers {
 public:
  Writers(const Participants& participants, Annex& annex);
  Writers(const Writers&) = delete;
  Writers& operator=(const Writers&) = delete;
  ~Writers();

  /// The calling thread's. Null if the process or the bus has too many.
  [[nodiscard]] Writer* mine() noexcept {
    Writer& writer = (*writers_)[thread_ticket];
    return writer.slot != nullptr ? &writer : enrol();
  }

 private:
  Writer* enrol() noexcept;

  const Participants& participants_;
  Annex& annex_;
  bool use_cycles_;
  std::unique_ptr<std::array<Writer, kMaxWritersPerProcess + 1>> writers_;  // By ticket.
};

}  // namespace latchbus::detail
