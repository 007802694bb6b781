// A bare seqlock with one writer: the least that reading a consistent value can cost.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

namespace bench {

/// The value is copied with `memcpy`, as the usual ones do. That races with the writer, in a way
/// that the count detects, and is faster than atomic words since it may use vector instructions.
template <class T>
class alignas(128) Seqlock {
 public:
  void write(const T& value) {
    const std::uint64_t count = count_.load(std::memory_order_relaxed);
    count_.store(count + 1, std::memory_order_relaxed);
    // [seqlock open] Pairs with the fence in `read`: whoever sees a new byte sees the odd count.
    std::atomic_thread_fence(std::memory_order_release);
    std::memcpy(&value_, &value, sizeof(T));
    // [seqlock close] Pairs with the first load in `read`.
    count_.store(count + 2, std::memory_order_release);
  }

  [[nodiscard]] T read() const {
    T value;
    for (;;) {
      // [seqlock close] Pairs with the last store in `write`.
      const std::uint64_t count = count_.load(std::memory_order_acquire);
      std::memcpy(&value, &value_, sizeof(T));
      // [seqlock open] Pairs with the fence in `write`.
      std::atomic_thread_fence(std::memory_order_acquire);
      if (count % 2 == 0 && count_.load(std::memory_order_relaxed) == count) return value;
    }
  }

 private:
  std::atomic<std::uint64_t> count_{0};
  alignas(16) T value_{};
};

}  // namespace bench
