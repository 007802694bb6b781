// A thread that does a round of work whenever it is woken, and rests after each. Waking it never
// blocks, so a match may do so.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <functional>

#include <latchbus/types.hpp>

namespace latchbus::detail {

class Worker {
 public:
  /// `round` returns how long to rest.
  explicit Worker(std::function<Duration()> round);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  [[nodiscard]] bool is_started() const noexcept { return started_; }
  /// For one thread at a time. It stays unstarted if the system has no thread to spare.
  void start() noexcept;
  void wake() noexcept;
  void stop() noexcept;
  /// For a round to poll.
  [[nodiscard]] const std::atomic<bool>& stopping() const noexcept { return stopping_; }

  /// In a forked child, which has no such thread.
  void forget_thread() noexcept;

 private:
  void run() noexcept;

  std::function<Duration()> round_;
  pthread_t thread_{};
  // Unlike a condition variable, a semaphore can be destroyed in a child that its waiter is not in.
  sem_t bell_{};
  std::atomic<bool> started_ = false;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopping_ = false;
};

}  // namespace latchbus::detail
