// Threads that last, so that each keeps its own queues, and that each do their job when told.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

namespace bench {

/// Each member has its own copy of the job. A job that throws ends the process, which fails the
/// row.
class Crew {
 public:
  Crew(std::size_t size, const std::function<void(std::size_t member)>& job) {
    ::pthread_barrier_init(&barrier_, nullptr, static_cast<unsigned>(size) + 1);
    for (std::size_t member = 0; member < size; ++member) {
      threads_.emplace_back([this, job, member] {
        for (meet(); !dismissed_; meet()) {
          job(member);
          meet();
        }
      });
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    dismissed_ = true;
    meet();
    threads_.clear();
    ::pthread_barrier_destroy(&barrier_);
  }

  /// Sleeps until every member has done its job once.
  void run() {
    meet();
    meet();
  }

 private:
  void meet() { ::pthread_barrier_wait(&barrier_); }

  pthread_barrier_t barrier_{};
  bool dismissed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace bench
