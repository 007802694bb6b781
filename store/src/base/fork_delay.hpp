// Keeps a fork out of the work of the library's threads, in a build with g++'s ASan or TSan.
//
// glibc locks its allocator around a fork, but those sanitizers' allocators do not. A child that is
// forked while another thread allocates may inherit a held lock, and wait for it for ever.
#pragma once

namespace latchbus::detail {

/// While one exists, `fork` waits. While a fork is under way, the constructor waits.
class ForkDelay {
 public:
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  static constexpr bool kIsNeeded = true;
#else
  static constexpr bool kIsNeeded = false;
#endif

  ForkDelay() noexcept;
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();

  /// Call it before starting a thread. That is after each `ProcessList` was set up, so a fork waits
  /// here before it takes their locks, which the thread's work may need.
  static void set_up() noexcept;
};

}  // namespace latchbus::detail
