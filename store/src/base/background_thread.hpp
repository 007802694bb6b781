// A thread of the library's own, which does a round of work now and then. It has every signal
// blocked, and never inherits a real-time priority.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <atomic>
#include <functional>

#include <latchbus/types.hpp>

#include "base/file.hpp"

namespace latchbus::detail {

/// How long a thread sleeps before its next round. `wake` cuts it short, but not below `least`.
struct Rest {
  Duration most = kForever;
  Duration least{};
  /// If it is a descriptor, then that ends the rest by being readable or hung up, and `wake` does
  /// not.
  int alarm = -1;
};

struct ThreadOptions {
  const char* name;
  /// Small, since `mlockall` locks all of it. 0 is the system's default.
  std::size_t stack_bytes = std::size_t{256} << 10;
  int policy = SCHED_OTHER;
};

class BackgroundThread {
 public:
  /// If `round` throws, memory or threads have run out, and it is tried again shortly.
  BackgroundThread(const ThreadOptions& options, std::function<Rest()> round);
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  ~BackgroundThread();

  /// For one caller at a time. Returns 0 or an `errno`.
  [[nodiscard]] int start(Rest first = {}) noexcept;
  [[nodiscard]] bool is_started() const noexcept { return started_; }
  /// Ends its rest, or else its next one. It never blocks.
  void wake() noexcept;
  void stop() noexcept;
  /// For a long round to poll.
  [[nodiscard]] const std::atomic<bool>& stopping() const noexcept { return stopping_; }

  /// In a forked child, which has no such thread.
  void forget_after_fork() noexcept;

 private:
  int create(std::size_t stack_bytes) noexcept;
  void run() noexcept;
  void sleep(Duration time, const std::atomic<bool>& unless) noexcept;
  /// False if it lacks a descriptor to be stopped by.
  bool sleep_until_alarm() noexcept;

  ThreadOptions options_;
  std::function<Rest()> round_;
  Rest rest_;
  pthread_t thread_{};
  // Unlike a condition variable, a semaphore can be destroyed in a child that its waiter is not in.
  sem_t bell_{};
  sem_t running_{};
  File stop_event_;  // For a rest that has an alarm. The thread makes it, and then says so.
  std::atomic<bool> has_stop_event_ = false;
  std::atomic<bool> started_ = false;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopping_ = false;
};

}  // namespace latchbus::detail
