#include "top/period_sampler.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace latchbus::tools::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kPeriodsKept = 256;
constexpr std::size_t kLeastPeriods = 3;

constexpr int kLooksAPeriod = 4;
/// It looks at slower keys as if they had this period, in case they speed up.
constexpr Duration kLongestPeriod = 200ms;
/// A key with a shorter period than this is followed without sleeping, for one burst at a time.
constexpr Duration kShortestPeriod = 800us;
constexpr Duration kBurst = 2ms;
/// Resting this many times as long as it has looked bounds its load.
constexpr int kRestsForEachLook = 20;

}  // namespace

void PeriodSampler::follow(const std::vector<std::string>& keys) {
  std::map<std::string, Followed> earlier = std::exchange(keys_, {});
  for (const std::string& key : keys) {
    if (auto known = earlier.extract(key)) {
      keys_.insert(std::move(known));
    } else {
      keys_.try_emplace(key);
      next_look_ = {};
    }
  }
}

PeriodSampler::Pace PeriodSampler::look() {
  const Clock::time_point now = Clock::now();
  Pace pace;
  for (auto& [key, followed] : keys_) {
    const std::optional<LastWrite> latest = bus_.last_write(key);
    if (!latest) continue;
    const std::optional<LastWrite> before = std::exchange(followed.last, latest);
    if (before && latest->seq > before->seq) {
      const Seq versions = latest->seq - before->seq;
      followed.mean_period = (latest->time - before->time) / static_cast<std::int64_t>(versions);
      if (versions == 1) followed.periods.push_back(followed.mean_period);
      if (followed.periods.size() > kPeriodsKept) followed.periods.pop_front();
    }
    // A key that has stopped counts as ever slower.
    const Duration period = std::max<Duration>(followed.mean_period, now - latest->time);
    if (period < kShortestPeriod && followed.mean_period != Duration::zero()) {
      pace.needs_burst = true;
    } else {
      pace.shortest_period = std::min(pace.shortest_period, period);
    }
  }
  return pace;
}

Clock::time_point PeriodSampler::sample() {
  const Clock::time_point start = Clock::now();
  if (start < next_look_) return next_look_;
  const Pace pace = look();
  const Duration least_gap = kRestsForEachLook * (Clock::now() - start);
  if (pace.needs_burst && start >= next_burst_) {
    while (Clock::now() - start < kBurst) look();
    next_burst_ = Clock::now() + kRestsForEachLook * kBurst;
  }
  const Duration gap =
      std::clamp(pace.shortest_period, kShortestPeriod, kLongestPeriod) / kLooksAPeriod;
  next_look_ = Clock::now() + std::max(gap, least_gap);
  return next_look_;
}

std::optional<Duration> PeriodSampler::jitter(const std::string& key) const {
  const auto found = keys_.find(key);
  if (found == keys_.end() || found->second.periods.size() < kLeastPeriods) return std::nullopt;
  const std::deque<Duration>& periods = found->second.periods;
  const auto count = static_cast<double>(periods.size());
  double mean_ns = 0;
  for (const Duration each : periods) mean_ns += static_cast<double>(each.count()) / count;
  double variance = 0;
  for (const Duration each : periods)
    variance += std::pow(static_cast<double>(each.count()) - mean_ns, 2) / (count - 1);
  return Duration(std::llround(std::sqrt(variance)));
}

}  // namespace latchbus::tools::cli
