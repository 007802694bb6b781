// What a crowd of processes that do nothing costs, and how soon it notices a death.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <list>
#include <thread>

#include "bench_timing/process.hpp"
#include "bench_timing/shared.hpp"
#include "bench_timing/statistics.hpp"
#include "growth/rows.hpp"
#include "support/scratch.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

double cpu_time_ns(const std::list<Child>& crowd) {
  double total_ns = 0;
  for (const Child& each : crowd) {
    clockid_t clock = 0;
    timespec used{};
    require(clock_getcpuclockid(each.pid(), &clock) == 0 && clock_gettime(clock, &used) == 0,
            "an idle process has gone");
    total_ns += static_cast<double>(used.tv_sec) * 1e9 + static_cast<double>(used.tv_nsec);
  }
  return total_ns;
}

std::map<std::string, double> measure_idle_crowd(std::size_t processes) {
  if (sysconf(_SC_OPEN_MAX) < static_cast<long>(processes) + 100) {
    throw Skipped("it needs a descriptor for each of " + std::to_string(processes) + " processes");
  }
  const Scratch scratch;
  // With no thread, so that it is the crowd that notices.
  latchbus::Bus bus =
      latchbus::Bus::open("bench", {.housekeeping_thread = false, .directory = scratch.path()});
  const latchbus::Publisher<> bell = bus.publisher("bell");
  const auto attached = make_shared_with_children<std::atomic<std::size_t>>();
  std::list<Child> crowd;
  while (crowd.size() < processes) {
    crowd.emplace_back([&] {
      const latchbus::Subscriber subscriber = scratch.open_bus().subscribe("bell");
      ++*attached;
      for (;;) pause();
    });
    while (*attached < crowd.size())
      require(!crowd.back().has_ended(), "a process could not attach");
  }
  std::this_thread::sleep_for(2s);
  const double before_ns = cpu_time_ns(crowd);
  const double idle_ns = time_ns([] { std::this_thread::sleep_for(4s); });
  const double percent = 100 * (cpu_time_ns(crowd) - before_ns) / idle_ns;

  // The oldest are on duty, so the first deaths are theirs.
  const auto time_to_notice_ms = [&](std::size_t deaths) {
    const double notice_ns = time_ns([&] {
      std::for_each_n(crowd.begin(), deaths, [](const Child& each) { kill(each.pid(), SIGKILL); });
      while (bell.subscriber_count() > crowd.size() - deaths) std::this_thread::sleep_for(500us);
    });
    for (; deaths > 0; --deaths) crowd.pop_front();
    std::this_thread::sleep_for(777ms);
    return notice_ns / 1e6;
  };
  const double eight_ms = time_to_notice_ms(8);
  double one_ms = 0;
  for (int death = 0; death < 5; ++death) one_ms = std::max(one_ms, time_to_notice_ms(1));
  for (const Child& each : crowd) kill(each.pid(), SIGKILL);
  return {{"percent_of_core", percent}, {"one_death_ms", one_ms}, {"eight_deaths_ms", eight_ms}};
}

}  // namespace

void add_idle_crowd_row(Rows& rows) {
  rows.add("growth/idle",
           [] { return at_both_sizes(200, measure_idle_crowd, "one_death_ms", 1e6); });
}

}  // namespace bench
