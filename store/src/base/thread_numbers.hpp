// Small numbers for a process's threads. A thread gives its number back as it exits, and the next
// thread carries on with whatever was kept under it.
//
// A program and its plugins may each have a copy of the library, and share a bus. So the numbers
// are in no thread-local variable, of which each copy would have its own: a bus keeps a reference
// to the numbers of the copy that opened it.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include <latchbus/types.hpp>

namespace latchbus::detail {

/// The same in every copy of the library, and one instruction. A later thread may get it again.
inline const void* this_thread() noexcept { return __builtin_thread_pointer(); }

class ThreadNumbers {
 public:
  /// `this_thread()` of the thread that has a number, or null.
  using Holder = std::atomic<const void*>;

  static ThreadNumbers& instance();

  /// The calling thread's, from 1. 0 before it has taken one.
  [[nodiscard]] std::uint32_t mine() const noexcept {
    const auto* const holder = static_cast<const Holder*>(pthread_getspecific(key_));
    return holder != nullptr ? static_cast<std::uint32_t>(holder - holders_.data()) : 0;
  }
  /// The same, taking one if need be. 0 if none is left.
  std::uint32_t take() noexcept;

  [[nodiscard]] const Holder& holder(std::uint32_t number) const noexcept {
    return holders_[number];
  }

 private:
  ThreadNumbers();

  pthread_key_t key_{};
  std::array<Holder, kMaxWritersPerProcess + 1> holders_{};
};

}  // namespace latchbus::detail
