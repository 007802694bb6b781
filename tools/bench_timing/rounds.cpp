#include "bench_timing/rounds.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "bench_timing/descriptor.hpp"
#include "bench_timing/floor.hpp"
#include "bench_timing/process.hpp"
#include "bench_timing/require.hpp"
#include "bench_timing/round_trips.hpp"
#include "bench_timing/shared.hpp"

namespace latchbus::timing {
namespace {

constexpr std::size_t kFloorTripsATrial = 2000;

struct Meeting {
  FloorLines tight_floor;
  FloorLines pausing_floor;
  FloorLines start;
  /// Set by the pinging process before that round's floor, which makes it visible to the other.
  /// The last round is a floor alone, which tells whether the cores moved in the one before.
  std::atomic<std::size_t> last_round{std::numeric_limits<std::size_t>::max()};
};

/// Takes one process's parts to its parent, in a file that has no name.
class PartFile {
 public:
  PartFile() : file_(checked(::memfd_create("timings", MFD_CLOEXEC), "memfd_create")) {}

  void write(const std::vector<Part>& parts) const {
    for (const Part& part : parts) {
      const Header header{.count = part.samples.size(), .sleeps = part.sleeps};
      write(std::as_bytes(std::span(&header, 1)));
      write(std::as_bytes(std::span(part.samples)));
    }
    checked(::lseek(file_.number(), 0, SEEK_SET), "lseek");
  }

  [[nodiscard]] Part read_next() const {
    Header header{};
    read(std::as_writable_bytes(std::span(&header, 1)));
    Part part{.samples = Samples(header.count), .sleeps = header.sleeps};
    read(std::as_writable_bytes(std::span(part.samples)));
    return part;
  }

 private:
  struct Header {
    std::size_t count;
    double sleeps;
  };

  void write(std::span<const std::byte> bytes) const {
    const ssize_t size = checked(::write(file_.number(), bytes.data(), bytes.size()), "write");
    require(size == std::ssize(bytes), "there is no memory left for the timings");
  }

  void read(std::span<std::byte> bytes) const {
    const ssize_t size = checked(::read(file_.number(), bytes.data(), bytes.size()), "read");
    require(size == std::ssize(bytes), "the timings are incomplete");
  }

  Descriptor file_;
};

template <Polling Style>
Turn floor_turn(Role role, FloorLines& lines) {
  const auto connect = [&lines](Role own) { return make_link<FloorPort<Style>>(own, lines); };
  return round_trips(kFloor, connect, kFloorTripsATrial).prepare(role);
}

Part faster_floor(const Turn& tight, const Turn& pausing) {
  Samples first = tight();
  Samples second = pausing();
  if (!first.empty() && median(second) < median(first)) first.swap(second);
  return {.samples = std::move(first)};
}

Part take_turn(Role role, Baton& start, const Turn& turn) {
  const double sleeps_before = sleeps_so_far();
  if (role == Role::ping) start.pass();
  start.await();
  if (role == Role::echo) start.pass();
  Samples samples = turn();
  return {.samples = std::move(samples), .sleeps = sleeps_so_far() - sleeps_before};
}

/// Gives each round's parts, the floor's first.
std::vector<Part> take_part(Role role, const std::vector<Case>& cases, const Plan& plan,
                            Meeting& meeting) {
  const Turn tight = floor_turn<Polling::tight>(role, meeting.tight_floor);
  const Turn pausing = floor_turn<Polling::with_pause>(role, meeting.pausing_floor);
  Baton start(role, meeting.start);
  std::vector<Turn> turns;
  turns.reserve(cases.size());
  for (const Case& each : cases) turns.push_back(each.prepare(role));

  std::vector<Part> parts;
  Clock::time_point end = Clock::time_point::max();
  for (std::size_t round = 0;; ++round) {
    if (role == Role::ping && Clock::now() >= end) meeting.last_round = round;
    if (round == plan.warm_up_rounds) {
      parts.clear();
      end = Clock::now() + plan.duration;
    }
    parts.push_back(faster_floor(tight, pausing));
    if (meeting.last_round == round) return parts;
    for (const Turn& turn : turns) parts.push_back(take_turn(role, start, turn));
  }
}

}  // namespace

Timings run_rounds(const std::vector<Case>& cases, const Plan& plan) {
  const auto meeting = make_shared_with_children<Meeting>();
  const PartFile pings;
  const PartFile echoes;
  run_pinned_pair([&] { pings.write(take_part(Role::ping, cases, plan, *meeting)); },
                  [&] { echoes.write(take_part(Role::echo, cases, plan, *meeting)); },
                  plan.stop_descriptor);

  const auto next_trial = [&] { return Trial{pings.read_next(), echoes.read_next()}; };
  Timings timings;
  Trial floor = next_trial();
  for (std::size_t round = plan.warm_up_rounds; round < meeting->last_round; ++round) {
    const Placement before = placement_of(median(floor.ping.samples));
    for (const Case& each : cases) timings.trials_by_case[each.name].push_back(next_trial());
    timings.trials_by_case[kFloor].push_back(std::exchange(floor, next_trial()));
    const Placement after = placement_of(median(floor.ping.samples));
    timings.placements.push_back(before == after ? before : Placement::any);
  }
  return timings;
}

double sleeps_so_far() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return static_cast<double>(usage.ru_nvcsw);
}

}  // namespace latchbus::timing
