#include "base/background_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/backoff.hpp"
#include "base/fork_delay.hpp"
#include "base/futex.hpp"

namespace latchbus::detail {
namespace {

constexpr Duration kRestAfterFailure = std::chrono::milliseconds(64);

}  // namespace

BackgroundThread::BackgroundThread(const ThreadOptions& options, std::function<Rest()> round)
    : options_(options), round_(std::move(round)) {
  sem_init(&bell_, 0, 0);
  sem_init(&running_, 0, 0);
}

BackgroundThread::~BackgroundThread() {
  stop();
  sem_destroy(&bell_);
  sem_destroy(&running_);
}

int BackgroundThread::create(std::size_t stack_bytes) noexcept {
  const auto body = [](void* self) -> void* {
    static_cast<BackgroundThread*>(self)->run();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  const int error = pthread_create(&thread_, &attributes, body, this);
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  pthread_attr_destroy(&attributes);
  return error;
}

int BackgroundThread::start(Rest first) noexcept {
  ForkDelay::set_up();
  rest_ = first;
  int error = create(options_.stack_bytes);
  // The program's thread-local variables come out of the stack, and may not fit in a small one.
  if (error == EINVAL) error = create(0);
  if (error != 0) return error;
  // A thread that is starting allocates, and some allocators cannot survive a fork meanwhile.
  while (sem_wait(&running_) != 0) continue;
  const sched_param no_priority{};
  pthread_setschedparam(thread_, options_.policy, &no_priority);
  started_ = true;
  return 0;
}

void BackgroundThread::wake() noexcept {
  if (!woken_ && !woken_.exchange(true)) sem_post(&bell_);
}

void BackgroundThread::stop() noexcept {
  if (!started_) return;
  stopping_ = true;
  sem_post(&bell_);
  if (has_stop_event_ && stop_event_.is_ours()) eventfd_write(stop_event_.descriptor(), 1);
  pthread_join(thread_, nullptr);
  started_ = false;
}

void BackgroundThread::forget_after_fork() noexcept {
  started_ = false;
  woken_ = false;
  sem_init(&bell_, 0, 0);
}

// A ring of the bell is only a reason to look at the flags, so none can be lost or counted twice.
void BackgroundThread::sleep(Duration time, const std::atomic<bool>& unless) noexcept {
  if (time <= Duration::zero()) return;
  const timespec deadline = to_timespec(deadline_after(time));
  while (!stopping_ && !unless && sem_clockwait(&bell_, CLOCK_MONOTONIC, &deadline) == 0) continue;
}

bool BackgroundThread::sleep_until_alarm() noexcept {
  if (!stop_event_) stop_event_ = File(eventfd(0, EFD_CLOEXEC));
  if (!stop_event_.is_ours()) return false;
  has_stop_event_ = true;  // Before the look at `stopping_`, and `stop` does the reverse.
  std::array<pollfd, 2> either{{{rest_.alarm, POLLIN, 0}, {stop_event_.descriptor(), POLLIN, 0}}};
  const auto most = std::chrono::ceil<std::chrono::milliseconds>(rest_.most - rest_.least);
  return stopping_ || (poll(either.data(), either.size(), static_cast<int>(most.count())) >= 0 &&
                       either[1].revents == 0);
}

void BackgroundThread::run() noexcept {
  pthread_setname_np(pthread_self(), options_.name);
  sem_post(&running_);
  for (;;) {
    sleep(rest_.least, stopping_);
    if (rest_.alarm < 0) {
      sleep(rest_.most - rest_.least, woken_);
    } else if (!sleep_until_alarm()) {
      sleep(kRestAfterFailure, stopping_);
    }
    if (stopping_) return;
    woken_.exchange(false);  // An exchange, so that the round sees all that its wakers wrote.
    const ForkDelay delay;
    try {
      rest_ = round_();
    } catch (const std::exception&) {
      rest_ = {kRestAfterFailure};
    }
  }
}

}  // namespace latchbus::detail
