// Measures the jitter of keys' periods, with no subscriber, so that publishers do nothing for it.
//
// Each version has the time at which it was written. So two looks that find consecutive versions
// give one exact period, however late the looks themselves are. It looks a few times in each
// period, and in short bursts at keys that are too fast for that.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/bus.hpp>

namespace latchbus::tools::cli {

class PeriodSampler {
 public:
  explicit PeriodSampler(Bus bus) : bus_(std::move(bus)) {}

  /// Forgets all other keys.
  void follow(const std::vector<std::string>& keys);
  [[nodiscard]] bool follows(const std::string& key) const { return keys_.contains(key); }

  /// Looks at the keys if it is time to, and returns when to call it again.
  Clock::time_point sample();

  /// The standard deviation of the key's latest periods. Empty until it has seen a few.
  [[nodiscard]] std::optional<Duration> jitter(const std::string& key) const;

 private:
  struct Followed {
    std::optional<LastWrite> last;
    Duration mean_period{};  ///< Between the last two versions that it saw. 0 until then.
    std::deque<Duration> periods;
  };

  /// How fast the keys are now.
  struct Pace {
    bool needs_burst = false;
    Duration shortest_period = kForever;  ///< Of those that need none.
  };

  Pace look();

  Bus bus_;
  std::map<std::string, Followed> keys_;
  Clock::time_point next_look_;
  Clock::time_point next_burst_;
};

}  // namespace latchbus::tools::cli
