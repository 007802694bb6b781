// Taking the set-up lock, with the work of its last holder settled.
#pragma once

#include <optional>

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

/// The same for each slice of longer work, until `step(slice)` returns true. False if it had to
/// stop.
template <class Step>
bool try_in_slices(const Cache& cache, Duration timeout, Step&& step) {
  for (Slice slice(cache.heap);; slice.renew()) {
    std::optional<bool> is_done;
    try_in_setup(cache, timeout, [&] { is_done = step(slice); });
    if (!is_done || *is_done) return is_done.has_value();
    cache.setup.give_way();
  }
}

}  // namespace latchbus::detail
