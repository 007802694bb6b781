// In a cycle the loop reads one input, takes the latest of all that changed, and publishes its
// output. Trials of such cycles alternate with trials that make no bus call, under the same load.
//
// Each cycle is timed from when it should have started, and a late one never moves the schedule, so
// a stall counts against every cycle that it delays.
#include "real_time/rows.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <span>
#include <string>

#include <latchbus/latchbus.hpp>

#include "bench_timing/process.hpp"
#include "bench_timing/shared.hpp"
#include "real_time/load.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

constexpr Clock::duration kPeriod = std::chrono::milliseconds(1);
constexpr std::size_t kCyclesATrial = 50;
constexpr std::size_t kWarmUpTrialPairs = 3;
constexpr std::size_t kTrialPairs = 80;
constexpr std::size_t kPreallocatedBytes = 64 * kMiB;
constexpr int kLoopPriority = 50;

struct Cycle {
  double woke_ns;  ///< Both are since the intended start.
  double done_ns;
};

struct LoopTrial {
  std::array<Cycle, kCyclesATrial> cycles;
  double page_faults;
};

using LoopTrials = std::array<LoopTrial, kTrialPairs>;

struct LoopLog {
  LoopTrials with_bus;
  LoopTrials bare;
  bool is_fifo;
  bool is_locked;
  bool has_huge_pages;
  std::uint64_t commands;
  std::uint64_t refusals;
  std::uint64_t inputs;
};

class Controller {
 public:
  Controller(latchbus::Bus bus, bool defer_wakes, LoopLog& log)
      : reader_(bus.reader<Signal>(sensor_key(0))),
        sensors_(bus.subscribe(kSensorPattern, {.delivery = latchbus::Delivery::latest})),
        commands_(
            bus.publisher<Signal>(kCommandKey, {.exclusive = true, .defer_wakes = defer_wakes})),
        log_(&log) {}

  void step() {
    if (const auto sample = reader_.read()) {
      sample->value.check(sample->value.words[0]);
      require(sample->seq >= last_read_, "a read went back to an older value");
      last_read_ = sample->seq;
    }
    for (const latchbus::Update& update : std::span(updates_).first(sensors_.try_next(updates_))) {
      update.view<Signal>().check(update.view<Signal>().words[0]);
      ++log_->inputs;
    }
    ++(commands_.try_publish(Signal::of(log_->commands + 1)) ? log_->commands : log_->refusals);
  }

 private:
  latchbus::Reader<Signal> reader_;
  latchbus::Subscriber sensors_;
  latchbus::Publisher<Signal> commands_;
  std::array<latchbus::Update, kSensors> updates_;
  latchbus::Seq last_read_ = 0;
  LoopLog* log_;
};

/// Locked, if that is permitted.
latchbus::Bus open_preallocated(const Scratch& scratch) {
  latchbus::BusOptions options{
      .preallocate_bytes = kPreallocatedBytes, .directory = scratch.path(), .lock_memory = true};
  try {
    return latchbus::Bus::open("bench", options);
  } catch (const latchbus::Error& error) {
    if (error.code() != latchbus::Errc::limit) throw;
  }
  options.lock_memory = false;
  return latchbus::Bus::open("bench", options);
}

/// Returns whether `SCHED_FIFO` was permitted.
bool become_real_time() {
  pin_to(allowed_cpus().back());
  ::prctl(PR_SET_TIMERSLACK, 1);
  const sched_param parameters{.sched_priority = kLoopPriority};
  return ::sched_setscheduler(0, SCHED_FIFO, &parameters) == 0;
}

double page_faults_so_far() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return static_cast<double>(usage.ru_minflt + usage.ru_majflt);
}

void sleep_until(Clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  const timespec end{seconds.count(), (time.time_since_epoch() - seconds).count()};
  while (::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr) == EINTR) continue;
}

LoopTrial run_trial(Clock::time_point& start, const auto& step) {
  LoopTrial trial{};
  const double faults_before = page_faults_so_far();
  for (Cycle& cycle : trial.cycles) {
    sleep_until(start += kPeriod);
    const Clock::time_point woke = Clock::now();
    step();
    cycle = {nanoseconds(woke - start), nanoseconds(Clock::now() - start)};
  }
  trial.page_faults = page_faults_so_far() - faults_before;
  return trial;
}

void run_loop(const Scratch& scratch, bool defer_wakes, LoopLog& log) {
  const latchbus::Bus bus = open_preallocated(scratch);
  Controller controller(bus, defer_wakes, log);
  const latchbus::Residency residency = bus.residency();
  log.is_locked = residency.locked_bytes != 0;
  log.has_huge_pages = residency.huge_page_bytes != 0;
  // Last, so that the library's threads inherit neither the CPU nor the priority.
  log.is_fifo = become_real_time();

  Clock::time_point start = Clock::now();
  for (std::size_t pair = 0; pair < kWarmUpTrialPairs + kTrialPairs; ++pair) {
    const std::size_t kept_as = pair < kWarmUpTrialPairs ? 0 : pair - kWarmUpTrialPairs;
    log.with_bus[kept_as] = run_trial(start, [&] { controller.step(); });
    log.bare[kept_as] = run_trial(start, [] {});
  }
}

Samples each_cycle(const LoopTrials& trials, const auto& figure) {
  Samples samples;
  for (const LoopTrial& trial : trials) {
    for (const Cycle& cycle : trial.cycles) samples.push_back(figure(cycle));
  }
  return samples;
}

void add_distribution(Figures& figures, const std::string& prefix, const Samples& times_ns) {
  figures.named[prefix + "p50"] = median(times_ns);
  figures.named[prefix + "p99"] = percentile(times_ns, 99);
  figures.named[prefix + "p99.9"] = percentile(times_ns, 99.9);
  figures.named[prefix + "worst"] = std::ranges::max(times_ns);
}

void add_cycles(Figures& figures, const std::string& prefix, const LoopTrials& trials) {
  const Samples done_ns = each_cycle(trials, [](Cycle cycle) { return cycle.done_ns; });
  add_distribution(figures, prefix + "done_", done_ns);
  add_distribution(figures, prefix + "calls_",
                   each_cycle(trials, [](Cycle cycle) { return cycle.done_ns - cycle.woke_ns; }));
  figures.named[prefix + "overruns"] = static_cast<double>(
      std::ranges::count_if(done_ns, [](double time) { return time > nanoseconds(kPeriod); }));
  for (const LoopTrial& trial : trials) figures.named[prefix + "page_faults"] += trial.page_faults;
}

Figures measure_loop(bool defer_wakes) {
  const Scratch scratch;
  const auto log = make_shared_with_children<LoopLog>();
  Load load(scratch);
  const double run_ns =
      time_ns([&] { Child([&] { run_loop(scratch, defer_wakes, *log); }).join(); });
  const LoadCounts& counts = load.finish();
  require(log->commands != 0 && counts.last_command_seen == log->commands,
          "the loop's last command did not arrive");
  require(log->inputs != 0 && counts.victims != 0, "the load did not reach the loop");

  Figures figures;
  add_cycles(figures, "", log->with_bus);
  add_cycles(figures, "bare_", log->bare);
  for (const std::string rank : {"p50", "p99", "p99.9"}) {
    figures.named[rank + "_x_bare"] =
        figures.named["done_" + rank] / figures.named["bare_done_" + rank];
  }
  figures.time_ns = figures.named["calls_p50"];
  figures.named["cycles"] = kTrialPairs * kCyclesATrial;
  figures.named["refusals"] = static_cast<double>(log->refusals);
  figures.named["flood_a_second"] = 1e9 * static_cast<double>(counts.flooded) / run_ns;
  figures.named["killed"] = static_cast<double>(counts.victims);
  figures.remark = std::string(log->is_fifo ? "SCHED_FIFO" : "SCHED_FIFO was refused") +
                   (log->is_locked ? ", locked" : ", locking was refused") +
                   (log->has_huge_pages ? ", huge pages" : ", no huge pages");
  return figures;
}

}  // namespace

void add_real_time_rows(Rows& rows) {
  rows.add("real_time/deferred", [] { return measure_loop(true); });
  rows.add("real_time/waking", [] { return measure_loop(false); });
}

}  // namespace bench
