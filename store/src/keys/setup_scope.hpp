// Taking the set-up lock, with the work of its last holder settled.
#pragma once

#include "base/backoff.hpp"
#include "keys/cache.hpp"

namespace latchbus::detail {

/// Has the set-up lock for one scope, if it could get it at once.
class SetupScope {
 public:
  explicit SetupScope(const Cache& cache) noexcept
      : cache_(cache), blocker_(cache.try_begin_setup()) {}
  SetupScope(const SetupScope&) = delete;
  SetupScope& operator=(const SetupScope&) = delete;
  ~SetupScope() {
    if (blocker_ == 0) cache_.setup.unlock();
  }

  explicit operator bool() const noexcept { return blocker_ == 0; }
  /// Who has the lock instead.
  [[nodiscard]] ParticipantId blocker() const noexcept { return blocker_; }

 private:
  const Cache& cache_;
  ParticipantId blocker_;
};

/// For work that others will do if this process does not.
inline constexpr Duration kBriefTimeout = std::chrono::milliseconds(2);

/// Runs `step` under the set-up lock, if that can be had in time.
template <class Step>
void try_in_setup(const Cache& cache, Duration timeout, Step&& step) {
  Backoff backoff(timeout);
  do {
    if (const SetupScope setup(cache); setup) return step();
  } while (backoff.wait());
}

}  // namespace latchbus::detail
