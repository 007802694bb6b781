#include "filters/indexed.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <string>
#include <thread>
#include <utility>

#include "support/rows.hpp"

namespace bench::filters {
namespace {

using namespace std::chrono_literals;

latchbus::FilterIndex make_index(const latchbus::FilterIndexOptions& options, const char* simd) {
  constexpr const char* kVariable = "LATCHBUS_SIMD";
  if (simd == nullptr) return latchbus::FilterIndex(options);
  const char* const present = std::getenv(kVariable);
  const std::string before = present == nullptr ? "" : present;
  setenv(kVariable, simd, 1);
  latchbus::FilterIndex index(options);
  setenv(kVariable, before.c_str(), 1);
  return index;
}

std::vector<std::uint32_t> sorted(std::span<const std::uint32_t> ids) {
  std::vector<std::uint32_t> copy(ids.begin(), ids.end());
  std::ranges::sort(copy);
  return copy;
}

}  // namespace

Indexed::Indexed(const latchbus::FilterIndexOptions& options, const char* simd)
    : adaptive_(options.adaptive), index_(make_index(options, simd)) {
  for (std::size_t number = 0; number < kAttributes; ++number) {
    attributes_[number] = event_.attribute(name_of(number));
  }
}

double Indexed::load(std::span<const Ranges> filters) {
  std::vector<std::string> texts(filters.size());
  std::ranges::transform(filters, texts.begin(), text_of);
  const double elapsed_ns = time_ns([&] {
    for (const std::string& text : texts) index_.add(text);
    if (!adaptive_) index_.rebuild();
    while (index_.stats().rebuilding) std::this_thread::sleep_for(1ms);
  });
  return elapsed_ns / 1e9;
}

void Indexed::train(std::span<const Values> events) {
  constexpr std::size_t kEventsForSample = 10'000;
  for (const Values& event : events.first(kEventsForSample)) match(event);
  if (!adaptive_) return index_.rebuild();

  // It rests for as long as it last took to build, which grows with the filters.
  const auto quiet = 2us * index_.size();
  Feed feed(*this, events);
  for (Clock::time_point last_busy = Clock::now(); Clock::now() < last_busy + quiet;) {
    feed.run_for(10ms);
    if (index_.stats().rebuilding) last_busy = Clock::now();
  }
}

std::span<const std::uint32_t> Indexed::match(const Values& event) {
  event_.clear();
  for (std::uint32_t rest = event.present; rest != 0; rest &= rest - 1) {
    const auto number = static_cast<std::size_t>(std::countr_zero(rest));
    event_.set(attributes_[number], event.by_attribute[number]);
  }
  return index_.match(event_);
}

Tally& Tally::operator+=(const Tally& other) {
  events += other.events;
  matches += other.matches;
  seconds += other.seconds;
  longest_ns = std::max(longest_ns, other.longest_ns);
  return *this;
}

Tally Feed::run_for(Clock::duration duration) {
  Tally tally;
  const Clock::time_point start = Clock::now();
  Clock::time_point now = start;
  while (now - start < duration) {
    tally.matches += static_cast<double>(matcher_->match(events_[next_]).size());
    next_ = next_ + 1 == events_.size() ? 0 : next_ + 1;
    ++tally.events;
    const Clock::time_point before = std::exchange(now, Clock::now());
    tally.longest_ns = std::max(tally.longest_ns, nanoseconds(now - before));
  }
  tally.seconds = nanoseconds(now - start) / 1e9;
  return tally;
}

std::array<Samples, 2> rates_in_turn(Matcher& one, Matcher& other, std::span<const Values> events) {
  constexpr int kRounds = 15;
  std::array feeds = {Feed(one, events), Feed(other, events)};
  std::array<Samples, 2> rates;
  for (int round = 0; round < kRounds; ++round) {
    for (const std::size_t side : {0, 1}) rates[side].push_back(feeds[side].run_for(100ms).rate());
  }
  return rates;
}

void require_same_matches(Matcher& tested, Matcher& reference, std::span<const Values> events) {
  std::size_t matches = 0;
  for (const Values& event : events) {
    const std::vector<std::uint32_t> expected = sorted(reference.match(event));
    require(sorted(tested.match(event)) == expected, "a matcher gave the wrong filters");
    matches += expected.size();
  }
  require(matches != 0, "no filter matched, so nothing was checked");
}

}  // namespace bench::filters
