#include "filter/worker.hpp"

#include <csignal>
#include <ctime>
#include <utility>

namespace latchbus::detail {

Worker::Worker(std::function<Duration()> round) : round_(std::move(round)) {
  sem_init(&bell_, 0, 0);
}

Worker::~Worker() {
  stop();
  sem_destroy(&bell_);
}

void Worker::start() noexcept {
  const auto body = [](void* self) -> void* {
    static_cast<Worker*>(self)->run();
    return nullptr;
  };
  sigset_t everything;
  sigset_t callers;
  sigfillset(&everything);
  pthread_sigmask(SIG_SETMASK, &everything, &callers);
  started_ = pthread_create(&thread_, nullptr, body, this) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  if (!started_) return;
  // It inherits no real-time priority, and does not take the processor from whoever wakes it.
  const sched_param no_priority{};
  pthread_setschedparam(thread_, SCHED_BATCH, &no_priority);
  pthread_setname_np(thread_, "latchbus-filter");
}

void Worker::wake() noexcept {
  if (!woken_ && !woken_.exchange(true)) sem_post(&bell_);
}

void Worker::stop() noexcept {
  if (!started_) return;
  stopping_ = true;
  sem_post(&bell_);
  pthread_join(thread_, nullptr);
  started_ = false;
}

void Worker::forget_thread() noexcept {
  started_ = false;
  woken_ = false;
  sem_init(&bell_, 0, 0);
}

// A ring is only a reason to look at the flags, so none can be lost or counted twice.
void Worker::run() noexcept {
  while (!stopping_) {
    if (!woken_.exchange(false)) {
      sem_wait(&bell_);
      continue;
    }
    const Duration rest = round_();
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    const Duration end = Duration(deadline.tv_nsec) + rest;
    deadline.tv_sec += end / std::chrono::seconds(1);
    deadline.tv_nsec = (end % std::chrono::seconds(1)).count();
    while (!stopping_ && sem_clockwait(&bell_, CLOCK_MONOTONIC, &deadline) == 0) continue;
  }
}

}  // namespace latchbus::detail
