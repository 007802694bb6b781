// The yardstick for pushed messages: one writer, one reader and one size, with no crash safety.
//
// It does the work that a bus cannot avoid. Each message gets a time, becomes the last value, and
// goes into a ring. Nothing takes a lock or a fence.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "bench_timing/floor.hpp"
#include "bench_timing/link.hpp"
#include "bench_timing/payload.hpp"
#include "support/rows.hpp"

namespace bench {

inline constexpr std::size_t kCacheLineBytes = 64;

inline std::uint64_t cycle_count() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
#endif
}

inline void prefetch_for_writing(const void* place) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(place));  // Without -march, the built-in fetches to read.
#else
  __builtin_prefetch(place, 1);
#endif
}

/// One direction's shared memory.
template <std::size_t Bytes>
struct BareRing {
  struct alignas(kCacheLineBytes) Slot {
    std::atomic<std::uint64_t> number;  // Of the message that it holds.
    std::uint64_t time;
    alignas(32) Payload<Bytes> value;
  };
  struct LastValue {
    std::uint64_t time;
    Payload<Bytes> value;
  };

  /// More than a core's own caches hold, so that the writer seldom takes a line from the reader.
  static constexpr std::size_t kSlots = 4 * kMiB / sizeof(Slot);

  static std::size_t after(std::size_t index, std::size_t steps = 1) {
    return index + steps < kSlots ? index + steps : index + steps - kSlots;
  }

  alignas(128) std::atomic<std::uint64_t> taken;  // Written by the reader. The rest, by the writer.
  alignas(128) std::atomic<std::uint64_t> last_number;
  std::array<LastValue, 2> last_values;
  alignas(4096) std::array<Slot, kSlots> slots;
};

template <std::size_t Bytes>
class BareRingPort {
  using Ring = BareRing<Bytes>;
  using Slot = typename Ring::Slot;

 public:
  using Rings = std::array<Ring, 2>;

  BareRingPort(Role role, Rings& rings)
      : out_(rings[role == Role::ping ? 0 : 1]), in_(rings[role == Role::ping ? 1 : 0]) {}

  void send(std::uint64_t number) { publish(number, Payload<Bytes>::of(number)); }

  std::size_t poll(std::uint64_t first, std::size_t most) {
    std::size_t count = 0;
    std::size_t index = read_index_;
    for (; count < most; ++count, index = Ring::after(index)) {
      const Slot& slot = in_.slots[index];
      if constexpr (sizeof(Slot) == 2 * kCacheLineBytes)
        __builtin_prefetch(&slot.value.words.back());
      // [filled] Pairs with the release in `publish`.
      if (slot.number.load(std::memory_order_acquire) != first + count) break;
      slot.value.check(first + count);
    }
    read_index_ = index;
    // [taken] Pairs with the acquire in `await_room`.
    if (count != 0) in_.taken.store(first + count - 1, std::memory_order_release);
    if (most > 1) hold_back_if_caught_up(count, most);
    return count;
  }

 private:
  static constexpr std::size_t kPrefetchSlots = (4 * kKiB + sizeof(Slot) - 1) / sizeof(Slot);
  static constexpr std::size_t kBytesBesideNumber = kCacheLineBytes - offsetof(Slot, value);
  static constexpr std::size_t kFloodMessages = 4;
  static constexpr std::chrono::microseconds kHoldBack{6};

  // A call, as a library's would be.
  [[gnu::noinline]] void publish(std::uint64_t number, const Payload<Bytes>& value) {
    if (number + kPrefetchSlots > last_with_room_) await_room(number);
    const Slot& later = out_.slots[Ring::after(write_index_, kPrefetchSlots)];
    for (std::size_t offset = 0; offset < sizeof(Slot); offset += kCacheLineBytes) {
      prefetch_for_writing(reinterpret_cast<const std::byte*>(&later) + offset);
    }
    const std::uint64_t time = cycle_count();

    auto& last = out_.last_values[number % 2];
    last.time = time;
    last.value = value;
    // No row reads the last value, but it is stored as if one did.
    out_.last_number.store(number, std::memory_order_release);

    // The reader polls the first line, so all stores to that one come together, at the end.
    Slot& slot = out_.slots[write_index_];
    const auto* const from = reinterpret_cast<const std::byte*>(&value);
    auto* const to = reinterpret_cast<std::byte*>(&slot.value);
    std::memcpy(to + kBytesBesideNumber, from + kBytesBesideNumber, Bytes - kBytesBesideNumber);
    std::memcpy(to, from, kBytesBesideNumber);
    slot.time = time;
    // [filled] Pairs with the acquire in `poll`.
    slot.number.store(number, std::memory_order_release);
    write_index_ = Ring::after(write_index_);
  }

  /// Waits for room for many, since each look takes a line from the reader.
  void await_room(std::uint64_t number) {
    for (;;) {
      // [taken] Pairs with the release in `poll`.
      last_with_room_ = out_.taken.load(std::memory_order_acquire) + Ring::kSlots;
      if (number + (Ring::kSlots / 32) <= last_with_room_) return;
      spin_for(std::chrono::microseconds(1));
    }
  }

  /// A reader right behind a flood would take each line while the writer still needs it.
  void hold_back_if_caught_up(std::size_t count, std::size_t most) {
    in_a_row_ += count;
    if (count == most) return;
    if (in_a_row_ >= kFloodMessages) spin_for(kHoldBack);
    in_a_row_ = 0;
  }

  static void spin_for(Clock::duration duration) {
    const Clock::time_point end = Clock::now() + duration;
    while (Clock::now() < end) pause_processor();
  }

  Ring& out_;
  Ring& in_;
  std::size_t write_index_ = 0;
  std::uint64_t last_with_room_ = 0;
  std::size_t read_index_ = 0;
  std::size_t in_a_row_ = 0;
};

}  // namespace bench
