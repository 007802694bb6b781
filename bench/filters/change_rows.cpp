// How an index keeps up when its events drift, and when its filters come and go.
#include <sys/resource.h>

#include <ctime>
#include <deque>
#include <future>
#include <string>

#include "filters/indexed.hpp"
#include "filters/rows.hpp"

namespace bench {
namespace {

using namespace filters;
using namespace std::chrono_literals;

constexpr std::size_t kEventsAfterChange = 50;
constexpr double kChangesASecond = 10'000;

double seconds_since(Clock::time_point start) { return nanoseconds(Clock::now() - start) / 1e9; }

Figures measure_drift() {
  constexpr double kSecondsBefore = 2;
  constexpr double kSecondsAfter = 6;
  constexpr double kSecondsToAdapt = 3;
  Generator first(kSparse);
  Generator second(kSparse, Phase::second);
  std::vector<Ranges> all = first.filters(kFilters / 2);
  std::ranges::move(second.filters(kFilters / 2), std::back_inserter(all));
  const std::vector<Values> before = first.events(kEvents);
  const std::vector<Values> after = second.events(kEvents);

  Indexed adaptive;
  Indexed frozen({.adaptive = false});
  for (Indexed* const indexed : {&frozen, &adaptive}) {
    indexed->load(all);
    indexed->train(before);
  }

  Series adaptive_series{.label = "Adaptive"};
  Series frozen_series{.label = "Frozen"};
  Tally adaptive_whole;
  Tally frozen_whole;
  Samples adapted_rates;
  Samples frozen_rates;
  const Clock::time_point start = Clock::now();
  for (const auto& [events, end] : {std::pair(&before, 0.0), std::pair(&after, kSecondsAfter)}) {
    Feed adaptive_feed(adaptive, *events);
    Feed frozen_feed(frozen, *events);
    while (seconds_since(start) - kSecondsBefore < end) {
      const double seconds = seconds_since(start) - kSecondsBefore;
      const Tally adaptive_tally = adaptive_feed.run_for(100ms);
      const Tally frozen_tally = frozen_feed.run_for(100ms);
      adaptive_series.points.emplace_back(seconds, adaptive_tally.rate());
      frozen_series.points.emplace_back(seconds, frozen_tally.rate());
      adaptive_whole += adaptive_tally;
      frozen_whole += frozen_tally;
      if (seconds < kSecondsToAdapt) continue;
      adapted_rates.push_back(adaptive_tally.rate());
      frozen_rates.push_back(frozen_tally.rate());
    }
  }
  const std::unique_ptr<Matcher> plain = make_plain_loop(all);
  require_same_matches(adaptive, *plain, std::span(after).first(kEventsAfterChange));
  require_same_matches(frozen, *plain, std::span(after).first(kEventsAfterChange));
  return {.time_ns = 1e9 / median(adapted_rates),
          .named = {{"adapted_a_second", median(adapted_rates)},
                    {"frozen_a_second", median(frozen_rates)},
                    {"x_frozen", median_ratio(adapted_rates, frozen_rates)},
                    {"longest_match_us", adaptive_whole.longest_ns / 1e3},
                    {"longest_frozen_match_us", frozen_whole.longest_ns / 1e3}},
          .plot = Plot{.name = "drift", .series = {adaptive_series, frozen_series}}};
}

/// What the kernel has counted of this thread.
struct ThreadUsage {
  static ThreadUsage now() {
    timespec running{};
    rusage usage{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running);
    getrusage(RUSAGE_THREAD, &usage);
    return {Clock::now(), std::chrono::seconds(running.tv_sec) + 1ns * running.tv_nsec,
            usage.ru_nvcsw};
  }

  Clock::time_point time;
  Clock::duration running;
  std::int64_t sleeps;
};

/// The longest match, by the clock and by its own time. That leaves out what the machine gave to
/// others: a match that is held up either runs or sleeps, and one that sleeps counts in full.
struct MatchDelays {
  void match_until(Matcher& matcher, std::span<const Values> events, const auto& is_over) {
    ThreadUsage before = ThreadUsage::now();
    for (; !is_over(); ++matches) {
      matcher.match(events[matches % events.size()]);
      const ThreadUsage after = ThreadUsage::now();
      const Clock::duration elapsed = after.time - before.time;
      const bool slept = after.sleeps != before.sleeps;
      sleeps += slept ? 1 : 0;
      longest = std::max(longest, elapsed);
      longest_own = std::max(longest_own, slept ? elapsed : after.running - before.running);
      before = after;
    }
  }

  std::size_t matches = 0;
  std::size_t sleeps = 0;
  Clock::duration longest{};
  Clock::duration longest_own{};
};

// Another thread rebuilds the index, as the index's own would. Then it is left alone for as long.
Figures measure_rebuilding() {
  constexpr int kRebuilds = 3;
  Generator generator(kSparse);
  Indexed indexed({.adaptive = false});
  indexed.load(generator.filters(kFilters));
  const std::vector<Values> events = generator.events(kEvents);
  indexed.train(events);

  MatchDelays busy;
  MatchDelays quiet;
  for (int round = 0; round < kRebuilds; ++round) {
    const Clock::time_point start = Clock::now();
    std::future<void> rebuilt = std::async(std::launch::async, [&] { indexed.index().rebuild(); });
    busy.match_until(indexed, events,
                     [&] { return rebuilt.wait_for(0s) == std::future_status::ready; });
    rebuilt.get();
    const Clock::time_point end = Clock::now() + (Clock::now() - start);
    quiet.match_until(indexed, events, [&] { return Clock::now() >= end; });
  }
  return {.time_ns = nanoseconds(busy.longest_own),
          .named = {{"matches", static_cast<double>(busy.matches)},
                    {"sleeps", static_cast<double>(busy.sleeps)},
                    {"longest_own_us", nanoseconds(busy.longest_own) / 1e3},
                    {"longest_us", nanoseconds(busy.longest) / 1e3},
                    {"quiet_longest_own_us", nanoseconds(quiet.longest_own) / 1e3},
                    {"quiet_longest_us", nanoseconds(quiet.longest) / 1e3}}};
}

/// Replaces an index's oldest filters with new ones, which it parses as it goes.
class Replacer {
 public:
  Replacer(latchbus::FilterIndex& index, std::span<const Ranges> replacements) : index_(index) {
    for (latchbus::FilterId id = 0; id < index.size(); ++id) ids_.push_back(id);
    std::ranges::transform(replacements, std::back_inserter(texts_), text_of);
  }

  [[nodiscard]] bool is_done() const { return replaced_ == texts_.size(); }

  /// That is two changes.
  void replace_one() {
    require(index_.remove(ids_.front()), "a filter went missing");
    ids_.pop_front();
    ids_.push_back(index_.add(texts_.at(replaced_++)));
  }

 private:
  latchbus::FilterIndex& index_;
  std::deque<latchbus::FilterId> ids_;
  std::vector<std::string> texts_;
  std::size_t replaced_ = 0;
};

Figures measure_replacement() {
  constexpr std::size_t kReplacedAtOnce = 500;
  Generator first(kSparse);
  Generator second(kSparse, Phase::second);
  Indexed aged;
  aged.load(first.filters(kFilters));
  aged.train(first.events(kEvents));

  const std::vector<Ranges> all = second.filters(kFilters);
  const std::vector<Values> events = second.events(kEvents);
  Feed feed(aged, events);
  for (Replacer replacer(aged.index(), all); !replacer.is_done(); feed.run_for(2ms)) {
    for (std::size_t each = 0; each < kReplacedAtOnce; ++each) replacer.replace_one();
  }
  aged.train(events);
  Indexed fresh;
  fresh.load(all);
  fresh.train(events);

  for (const Values& event : std::span(events).first(kEventsAfterChange)) {
    require(aged.match(event).size() == fresh.match(event).size(), "the two indexes disagree");
  }
  const auto [aged_rates, fresh_rates] = rates_in_turn(aged, fresh, events);
  return {.time_ns = 1e9 / median(aged_rates),
          .named = {{"percent_of_fresh", 100 * median_ratio(aged_rates, fresh_rates)}}};
}

// The matching thread makes the changes too, so their whole cost is counted. The row lasts from one
// rebuild to the end of the next, and takes its quiet turns only while none is running.
Figures measure_churn(const Workload& workload) {
  Generator generator(workload);
  Indexed indexed;
  indexed.load(generator.filters(kFilters));
  const std::vector<Values> events = generator.events(kEvents);
  indexed.train(events);
  latchbus::FilterIndex& index = indexed.index();
  Replacer replacer(index, generator.filters(kFilters / 2));
  index.rebuild();

  Feed feed(indexed, events);
  Tally quiet;
  Tally churning;
  double changes = 0;
  for (const std::uint64_t rebuilds = index.stats().rebuilds; index.stats().rebuilds == rebuilds;) {
    if (!index.stats().rebuilding) quiet += feed.run_for(50ms);
    for (const double end = churning.seconds + 0.1; churning.seconds < end;) {
      churning += feed.run_for(200us);
      const Clock::time_point start = Clock::now();
      while (changes < kChangesASecond * churning.seconds) {
        replacer.replace_one();
        changes += 2;
      }
      churning.seconds += seconds_since(start);
    }
  }
  return {.time_ns = 1e9 / churning.rate(),
          .named = {{"changes_a_second", changes / churning.seconds},
                    {"percent_kept", 100 * churning.rate() / quiet.rate()},
                    {"longest_match_us", churning.longest_ns / 1e3},
                    {"longest_quiet_match_us", quiet.longest_ns / 1e3}}};
}

}  // namespace

void add_filter_change_rows(Rows& rows) {
  rows.add("filters/drift", measure_drift);
  rows.add("filters/rebuilding", measure_rebuilding);
  rows.add("filters/replaced", measure_replacement);
  rows.add("filters/churn", [] { return measure_churn(kUniform); });
  rows.add("filters/churn_sparse", [] { return measure_churn(kSparse); });
}

}  // namespace bench
