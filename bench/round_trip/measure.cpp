#include "round_trip/measure.hpp"

#include <sys/resource.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "round_trip/floor.hpp"
#include "round_trip/link.hpp"
#include "support/process.hpp"
#include "support/rows.hpp"
#include "support/shared.hpp"
#include "support/statistics.hpp"

namespace bench {
namespace {

constexpr std::size_t kMaxSubjects = 2;
constexpr std::size_t kFloorTripsABlock = 2000;
// Rounds that are thrown away, while queues go round once and their pages are first touched.
constexpr std::size_t kWarmUpRounds = 5;

/// Where a virtual machine's host has put the two processors, as told by the floor.
struct Placement {
  const char* name;
  double from_ns;
  double to_ns;
};
constexpr auto kPlacements =
    std::to_array<Placement>({{"one_core", 0, 85}, {"near", 85, 300}, {"far", 300, 1e9}});

struct Summary {
  double p50_ns;
  double p99_ns;
  double p999_ns;
  double times_floor;
  /// The same ratio of the blocks' means. It counts the tail, and is finer than the clock's tick.
  double mean_times_floor;
  /// The ratio over the rounds of each placement alone, or 0 if there were too few.
  std::array<double, kPlacements.size()> placed_times_floor;
  double sleeps_a_trip;
};

struct Outcome {
  Summary floor;
  std::array<Summary, kMaxSubjects> subjects;
  double last_times_first;
};

struct Block {
  Samples trips_ns;
  double sleeps_a_trip;
};

class Series {
 public:
  void add(const Block& block) {
    trips_ns_.insert(trips_ns_.end(), block.trips_ns.begin(), block.trips_ns.end());
    medians_ns_.push_back(median(block.trips_ns));
    means_ns_.push_back(mean(block.trips_ns));
    sleeps_a_trip_.push_back(block.sleeps_a_trip);
  }

  [[nodiscard]] double times(const Series& other) const {
    return median_ratio(medians_ns_, other.medians_ns_);
  }

  [[nodiscard]] auto times_by_placement(const Series& floor) const {
    std::array<double, kPlacements.size()> times{};
    for (std::size_t index = 0; index < times.size(); ++index) {
      Samples ratios;
      for (std::size_t round = 0; round < medians_ns_.size(); ++round) {
        const double floor_ns = floor.medians_ns_[round];
        if (floor_ns < kPlacements[index].from_ns || floor_ns >= kPlacements[index].to_ns) continue;
        ratios.push_back(medians_ns_[round] / floor_ns);
      }
      if (ratios.size() >= 20) times[index] = median(ratios);
    }
    return times;
  }

  [[nodiscard]] Summary summary(const Series& floor) const {
    return {.p50_ns = median(trips_ns_),
            .p99_ns = percentile(trips_ns_, 99),
            .p999_ns = percentile(trips_ns_, 99.9),
            .times_floor = times(floor),
            .mean_times_floor = median_ratio(means_ns_, floor.means_ns_),
            .placed_times_floor = times_by_placement(floor),
            .sleeps_a_trip = mean(sleeps_a_trip_)};
  }

 private:
  Samples trips_ns_;
  Samples medians_ns_;
  Samples means_ns_;
  Samples sleeps_a_trip_;
};

/// One process's links. Both processes go through them in the same order, so the messages
/// themselves keep the two in step.
struct Links {
  std::unique_ptr<Link> tight_floor;
  std::unique_ptr<Link> pausing_floor;
  std::vector<std::unique_ptr<Link>> subjects;
};

Links connect(Role role, std::array<FloorLines, 2>& lines, const std::vector<Subject>& subjects) {
  Links links{.tight_floor = make_link<FloorPort<Polling::tight>>(role, lines[0]),
              .pausing_floor = make_link<FloorPort<Polling::with_pause>>(role, lines[1]),
              .subjects = {}};
  for (const Subject& subject : subjects) links.subjects.push_back(subject.connect(role));
  return links;
}

/// A block starts with trips that are not counted, which bring its code back into the caches.
std::size_t with_lead_in(std::size_t trips) { return trips + (trips / 20) + 1; }

double sleeps_so_far() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return static_cast<double>(usage.ru_nvcsw);
}

Block ping_block(Link& link, std::size_t trips) {
  std::vector<Clock::time_point> sent(with_lead_in(trips));
  const double sleeps_before = sleeps_so_far();
  link.ping(sent);
  const double sleeps = sleeps_so_far() - sleeps_before;

  Block block{.trips_ns = {}, .sleeps_a_trip = sleeps / static_cast<double>(sent.size())};
  for (std::size_t trip = sent.size() - trips; trip < sent.size(); ++trip) {
    block.trips_ns.push_back(nanoseconds(sent[trip] - sent[trip - 1]));
  }
  return block;
}

Outcome ping(const Links& links, Schedule schedule) {
  Series floor;
  std::vector<Series> subjects(links.subjects.size());
  for (std::size_t round = 0; round < kWarmUpRounds + schedule.rounds; ++round) {
    const bool counts = round >= kWarmUpRounds;
    const Block tight = ping_block(*links.tight_floor, kFloorTripsABlock);
    const Block pausing = ping_block(*links.pausing_floor, kFloorTripsABlock);
    if (counts) floor.add(median(tight.trips_ns) <= median(pausing.trips_ns) ? tight : pausing);
    for (std::size_t index = 0; index < subjects.size(); ++index) {
      const Block block = ping_block(*links.subjects[index], schedule.trips_a_block);
      if (counts) subjects[index].add(block);
    }
  }
  ping_block(*links.tight_floor, 1);  // Tells the echo that its last message has been read.

  Outcome outcome{.floor = floor.summary(floor),
                  .subjects = {},
                  .last_times_first = subjects.back().times(subjects.front())};
  for (std::size_t index = 0; index < subjects.size(); ++index) {
    outcome.subjects.at(index) = subjects[index].summary(floor);
  }
  return outcome;
}

void echo(const Links& links, Schedule schedule) {
  for (std::size_t round = 0; round < kWarmUpRounds + schedule.rounds; ++round) {
    links.tight_floor->echo(with_lead_in(kFloorTripsABlock));
    links.pausing_floor->echo(with_lead_in(kFloorTripsABlock));
    for (const auto& subject : links.subjects) subject->echo(with_lead_in(schedule.trips_a_block));
  }
  links.tight_floor->echo(with_lead_in(1));
}

Outcome run(const std::vector<Subject>& subjects, Schedule schedule) {
  const auto lines = make_shared_with_children<std::array<FloorLines, 2>>();
  const auto outcome = make_shared_with_children<Outcome>();
  run_pinned_pair([&] { *outcome = ping(connect(Role::ping, *lines, subjects), schedule); },
                  [&] { echo(connect(Role::echo, *lines, subjects), schedule); });
  return *outcome;
}

void add_percentiles(Figures& figures, const std::string& prefix, const Summary& summary) {
  figures.named[prefix + "p50"] = summary.p50_ns;
  figures.named[prefix + "p99"] = summary.p99_ns;
  figures.named[prefix + "p99.9"] = summary.p999_ns;
}

}  // namespace

Figures measure_round_trips(const std::vector<Subject>& subjects, Schedule schedule) {
  const Outcome outcome = run(subjects, schedule);
  Figures figures;
  add_percentiles(figures, "floor_", outcome.floor);
  for (std::size_t index = 0; index < subjects.size(); ++index) {
    const std::string& prefix = subjects[index].prefix;
    const Summary& summary = outcome.subjects.at(index);
    figures.time_ns = summary.p50_ns;
    add_percentiles(figures, prefix, summary);
    figures.named[prefix + "x_floor"] = summary.times_floor;
    figures.named[prefix + "x_floor_mean"] = summary.mean_times_floor;
    for (std::size_t place = 0; place < kPlacements.size(); ++place) {
      const double times = summary.placed_times_floor[place];
      if (times != 0) figures.named[prefix + "x_floor_" + kPlacements[place].name] = times;
    }
    // Shows whether a subject that should sleep did, and gives away a polled one that does.
    if (summary.sleeps_a_trip >= 0.001) figures.named[prefix + "sleeps"] = summary.sleeps_a_trip;
  }
  if (subjects.size() > 1) {
    figures.named["percent_apart"] = 100 * std::abs(outcome.last_times_first - 1);
  }
  return figures;
}

Figures measure_throughput(const Subject& subject, std::size_t rounds) {
  const Outcome outcome = run({subject}, {.rounds = rounds, .trips_a_block = 1});
  const double message_ns = outcome.subjects[0].p50_ns / kBurstMessages;
  return {.time_ns = message_ns,
          .named = {{"messages_a_second", 1e9 / message_ns}, {"floor_p50", outcome.floor.p50_ns}}};
}

}  // namespace bench
