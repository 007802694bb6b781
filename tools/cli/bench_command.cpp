// bench: the polled round trip between two processes on this machine, beside the floor.
#include <algorithm>
#include <array>
#include <csignal>
#include <iomanip>
#include <limits>
#include <random>
#include <sstream>

#include "bench_timing/bus_ports.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/round_trips.hpp"
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/quantities.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "top/table.hpp"

namespace latchbus::tools::cli {
namespace {

class TemporaryBus {
 public:
  /// It starts no thread, since this process is about to fork.
  TemporaryBus() { Bus::open(name_, {.housekeeping_thread = false}); }
  TemporaryBus(const TemporaryBus&) = delete;
  TemporaryBus& operator=(const TemporaryBus&) = delete;
  ~TemporaryBus() {
    try {
      Bus::remove(name_);
    } catch (const std::exception& error) {
      report("cannot remove the bus '" + name_ + "': " + error.what());
    }
  }

  [[nodiscard]] Bus open() const { return Bus::open(name_, {.create = false}); }

 private:
  static std::string random_name() {
    std::random_device random;
    return "bench-" + hex_digits(std::uniform_int_distribution<std::uint64_t>()(random), 16);
  }

  std::string name_ = random_name();
};

struct BenchSubject {
  const char* kind;
  std::size_t bytes;
  std::unique_ptr<timing::Link> (*connect)(const timing::Endpoint& end, std::size_t bytes);

  [[nodiscard]] std::string name() const {
    return connect == nullptr ? timing::kFloor : kind + (", " + size_text(bytes));
  }
};

template <std::size_t Bytes>
std::unique_ptr<timing::Link> value_link(const timing::Endpoint& end, std::size_t /*bytes*/) {
  return timing::make_link<timing::TypedPort<Bytes>>(end);
}

std::unique_ptr<timing::Link> loan_link(const timing::Endpoint& end, std::size_t bytes) {
  return timing::make_link<timing::LoanPort>(end, bytes, sizeof(std::uint64_t));
}

constexpr auto kBenchSubjects =
    std::to_array<BenchSubject>({{timing::kFloor, sizeof(std::uint64_t), nullptr},
                                 {"value", 32, value_link<32>},
                                 {"value", 256, value_link<256>},
                                 {"loan", timing::kMiB, loan_link}});

timing::Timings time_subjects(Duration duration) {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the children could not be waited for.
  const DeferredStop stop;        // Made first, so that the bus is gone before one takes effect.
  const TemporaryBus bus;
  std::vector<timing::Case> cases;
  for (const BenchSubject& subject : kBenchSubjects) {
    if (subject.connect == nullptr) continue;
    const auto connect = [&bus, subject](timing::Role role) {
      return subject.connect({role, bus.open(), std::to_string(subject.bytes) + "/"},
                             subject.bytes);
    };
    cases.push_back(timing::round_trips(subject.name(), connect, timing::kPolledTripsATrial));
  }
  return timing::run_rounds(cases,
                            {.duration = duration, .stop_descriptor = DeferredStop::descriptor()});
}

struct BenchResult {
  BenchSubject subject;
  std::size_t trips;
  std::uint64_t p50_ns;
  std::uint64_t p99_ns;
  std::uint64_t p999_ns;
  std::string times_floor;
};

BenchResult result_of(const BenchSubject& subject, const timing::Timings& timings) {
  const timing::Samples trips_ns = timings.pooled(subject.name());
  const auto at = [&](double percent) {
    return static_cast<std::uint64_t>(timing::percentile(trips_ns, percent));
  };
  // A clock that ticks more slowly than the floor gives it a median of zero.
  const timing::Samples floor_ns = timings.medians(timing::kFloor);
  timing::require(std::ranges::min(floor_ns) > 0,
                  "this machine's clock is too coarse to time the floor");
  std::ostringstream ratio;
  ratio << std::fixed << std::setprecision(2)
        << timing::median_ratio(timings.medians(subject.name()), floor_ns);
  return {subject, trips_ns.size(), at(50), at(99), at(99.9), ratio.str()};
}

void print_bench_json(const std::vector<BenchResult>& results, std::array<int, 2> cpus,
                      Output& output) {
  for (const BenchResult& result : results) {
    output.line(JsonObject()
                    .text("kind", result.subject.kind)
                    .number("bytes", result.subject.bytes)
                    .number("p50_ns", result.p50_ns)
                    .number("p99_ns", result.p99_ns)
                    .number("p999_ns", result.p999_ns)
                    .json("times_floor", result.times_floor)
                    .number("trips", result.trips)
                    .json("cpus", json_array({std::to_string(cpus[0]), std::to_string(cpus[1])}))
                    .str());
  }
}

void print_bench_table(const std::vector<BenchResult>& results, std::array<int, 2> cpus,
                       Output& output) {
  Table table{.columns = {{"ROUND TRIP"}}};
  for (const char* heading : {"P50", "P99", "P99.9", "TIMES THE FLOOR"}) {
    table.columns.push_back({heading, Table::Align::right});
  }
  const auto time_text = [](std::uint64_t nanoseconds) {
    return std::to_string(nanoseconds) + " ns";
  };
  for (const BenchResult& result : results) {
    table.rows.push_back({result.subject.name(), time_text(result.p50_ns), time_text(result.p99_ns),
                          time_text(result.p999_ns), result.times_floor});
  }
  for (const std::string& line : lines_of(table, std::numeric_limits<std::size_t>::max())) {
    output.line(line);
  }
  output.line("");
  output.line("Two processes polled on CPUs " + std::to_string(cpus[0]) + " and " +
              std::to_string(cpus[1]) + ". The floor is a round trip on two bare cache lines.");
}

}  // namespace

Status run_bench(const Request& request, Output& output) try {
  const std::array<int, 2> cpus = timing::choose_two_cpus();
  const timing::Timings timings = time_subjects(request.bench_duration);
  std::vector<BenchResult> results;
  results.reserve(kBenchSubjects.size());
  for (const BenchSubject& subject : kBenchSubjects) results.push_back(result_of(subject, timings));
  if (request.json) {
    print_bench_json(results, cpus, output);
  } else {
    print_bench_table(results, cpus, output);
  }
  return Status::success;
} catch (const timing::OnlyOneCpu&) {
  throw std::runtime_error(
      "bench needs two CPUs, one for each side of a polled round trip, and this process may use "
      "only one. If the machine has more, see taskset or the container's cpuset");
}

}  // namespace latchbus::tools::cli
