// The waiting that the throwing calls do, around steps that never wait.
#pragma once

#include <functional>

#include "base/backoff.hpp"
#include "context/context.hpp"

namespace latchbus::detail {

/// Decides whether a failed step is worth another try, and waits if it is.
class RetryPolicy {
 public:
  RetryPolicy(Context& bus, Duration backpressure_timeout) noexcept
      : bus_(bus), locks_(bus.lock_timeout()), queues_(backpressure_timeout) {}

  bool allows_retry(const Status& status);

 private:
  Context& bus_;
  Backoff locks_;
  Backoff queues_;
  bool cleaned_ = false;
};

/// The same for the calls that do not wait. It allows as long as a healthy holder takes, and
/// naps only for a log.
class BriefRetry {
 public:
  bool allows_retry(const Status& status) noexcept;

 private:
  int looks_at_key_ = 0;
  int looks_at_log_ = 0;
};

/// Repeats a step until it is `done` or `unmet`, and throws if it cannot be.
template <class Step>
Status retry(Context& bus, const Attempt& attempt, Step&& step,
             Duration backpressure_timeout = kForever) {
  Status status = step();
  if (status.code <= Status::unmet) [[likely]]
    return status;
  for (RetryPolicy policy(bus, backpressure_timeout); status.code > Status::unmet;
       status = step()) {
    if (!policy.allows_retry(status)) throw_status(bus, status, attempt);
  }
  return status;
}

/// Now and then grows a large bus ahead of its keys, since a huge page can take milliseconds to
/// get.
void grow_ahead_of_keys(const Cache& cache) noexcept;

/// Repeats `try_make(slice)` for as long as all that it lacks is a large block. It never sleeps.
template <class TryMake>
Status make_keys(Context& bus, TryMake&& try_make) noexcept {
  grow_ahead_of_keys(bus.cache);
  for (Slice slice(bus.cache.heap);; slice.renew()) {
    const Status status = try_make(slice);
    if (status.code == Status::no_room && slice.lacks_block()) continue;
    // A large block that has been prepared is worth a short wait.
    if (status.code != Status::setup_locked || !slice.has_block() ||
        !bus.cache.setup.spin_until_free(kBriefTimeout)) {
      return status;
    }
  }
}

/// Retries a step that needs the set-up lock.
void in_setup(Context& bus, const Attempt& attempt, const std::function<Status()>& step);
/// The same for each slice of longer work. The step returns `unmet` while there is more to do.
void in_slices(Context& bus, const Attempt& attempt, const std::function<Status(Slice&)>& step);

}  // namespace latchbus::detail
