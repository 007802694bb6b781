// Access to shared memory that may be changing, or even reused, while it is read.
//
// Such a read is a guess, which the caller confirms afterwards against a sequence number or a
// generation. It goes a word at a time through relaxed atomics, so that it is no data race.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace latchbus::detail {

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;

using Word = std::atomic<std::uint64_t>;
using HalfWord = std::atomic<std::uint32_t>;
static_assert(Word::is_always_lock_free && sizeof(Word) == 8 && sizeof(HalfWord) == 4);
static_assert(std::endian::native == std::endian::little);

/// Damage may leave any byte here, and loading most of those as a `bool` would be undefined.
class Flag {
 public:
  [[nodiscard]] bool load(std::memory_order order = std::memory_order_seq_cst) const noexcept {
    return byte_.load(order) != 0;
  }
  void store(bool is_set, std::memory_order order = std::memory_order_seq_cst) noexcept {
    byte_.store(is_set ? 1 : 0, order);
  }

 private:
  std::atomic<std::uint8_t> byte_;
};

constexpr std::size_t round_up(std::size_t size, std::size_t step) noexcept {
  return (size + step - 1) / step * step;
}

/// Copies whole words, so both sides need room for `size` rounded up to 8.
__attribute__((no_sanitize("thread"))) inline void load_words(void* to, const void* from,
                                                              std::size_t size) noexcept {
  // Hidden from TSan: the source may have become a loan, which its owner writes without atomics.
  const auto* source = static_cast<const std::uint64_t*>(from);
#pragma GCC unroll 6
  for (std::size_t offset = 0; offset < size; offset += 8) {
    const std::uint64_t word = __atomic_load_n(source++, __ATOMIC_RELAXED);
    std::memcpy(static_cast<std::byte*>(to) + offset, &word, 8);
  }
}

/// The 8 bytes at an offset, with zeroes for those past `size`.
inline std::uint64_t word_from(const void* bytes, std::size_t size, std::size_t offset) noexcept {
  const auto* const source = static_cast<const unsigned char*>(bytes);
  std::uint64_t word = 0;
  if (offset + 8 <= size) [[likely]] {
    std::memcpy(&word, source + offset, 8);
  } else {
#pragma GCC unroll 1
    for (std::size_t index = size; index > offset; --index) word = word << 8 | source[index - 1];
  }
  return word;
}

/// Fills the last word with zeroes, so only `to` needs room for `size` rounded up to 8.
inline void store_words(void* to, const void* from, std::size_t size) noexcept {
  auto* target = static_cast<Word*>(to);
  const auto* source = static_cast<const std::byte*>(from);
#pragma GCC unroll 6
  for (; size >= 8; size -= 8, source += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, source, 8);
    (target++)->store(word, kRelaxed);
  }
  if (size != 0) target->store(word_from(source, size, 0), kRelaxed);
}

/// Whether `store_words` of those bytes would change nothing.
inline bool equals_words(const void* shared, const void* bytes, std::size_t size) noexcept {
  for (std::size_t offset = 0; offset < size; offset += 8) {
    std::uint64_t stored = 0;
    load_words(&stored, static_cast<const std::byte*>(shared) + offset, 8);
    if (stored != word_from(bytes, size, offset)) return false;
  }
  return true;
}

/// `memcpy`, with no call up to 1 KiB. For the smallest a call costs as much as the copy, and into
/// lines that another core has read, this loop is quicker than the library's.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t kStep = 32;
  if (size < kStep || size > 32 * kStep) return static_cast<void>(std::memcpy(to, from, size));
  for (std::size_t done = 0; done + kStep < size; done += kStep) {
    std::memcpy(to + done, from + done, kStep);
    std::atomic_signal_fence(kRelease);  // Or g++ makes a call of the loop.
  }
  std::memcpy(to + size - kStep, from + size - kStep, kStep);
}

inline void zero_words(void* to, std::size_t size) noexcept {
  auto* target = static_cast<Word*>(to);
  for (std::size_t offset = 0; offset < size; offset += 8) (target++)->store(0, kRelaxed);
}

inline void prefetch_for_reading(const void* place) noexcept {
  __builtin_prefetch(place);
  asm volatile("");  // Or g++ drops the calls of a function that does nothing but prefetch.
}

/// Starts taking a cache line from whichever core has it, so that a store to it need not wait.
inline void prefetch_for_writing(const void* place) noexcept {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(place));  // Without -march, the built-in fetches to read.
#else
  __builtin_prefetch(place, 1);
#endif
}

/// Orders earlier stores before later loads. Each use names the fence or operation it pairs with.
inline void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

// These three write only if they must, so that the line stays shared between cores.

template <class T>
void set_bits(std::atomic<T>& word, std::type_identity_t<T> bits) noexcept {
  if ((word.load() & bits) != bits) word.fetch_or(bits);
}

template <class T>
void raise_to(std::atomic<T>& word, std::type_identity_t<T> least) noexcept {
  T seen = word.load();
  while (seen < least && !word.compare_exchange_weak(seen, least)) {
  }
}

template <class T>
bool replace_if(std::atomic<T>& word, std::type_identity_t<T> expected,
                std::type_identity_t<T> desired) noexcept {
  return word.load() == expected && word.compare_exchange_strong(expected, desired);
}

/// Calls `visit` with the number of each set bit, counting from `base`.
template <class Visitor>
void for_each_bit(std::uint64_t bits, std::uint32_t base, Visitor&& visit) {
  for (; bits != 0; bits &= bits - 1) {
    visit(base + static_cast<std::uint32_t>(std::countr_zero(bits)));
  }
}

constexpr std::uint64_t bit(std::size_t number) noexcept {
  return std::uint64_t{1} << (number % 64);
}

}  // namespace latchbus::detail
