#include "crash/explore.hpp"

#include <dlfcn.h>
#include <sys/random.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <random>
#include <sstream>
#include <thread>
#include <unordered_map>

#include "api/attachment.hpp"
#include "support/environment.hpp"
#include "support/scratch_bus.hpp"
#include "support/torture.hpp"

namespace {
std::uint64_t bus_identity = 0;
}

// Takes the place of the C library's. A bus's random identity decides how tall each key is in the
// ordered list, and so which instructions run.
extern "C" ssize_t getrandom(void* buffer, std::size_t length, unsigned int /*flags*/) {
  std::memcpy(buffer, latchbus::test::patterned(length, bus_identity).data(), length);
  return static_cast<ssize_t>(length);
}

namespace latchbus::test {
namespace {

using StartTrial = std::function<std::unique_ptr<Trial>()>;
using Positions = std::vector<std::size_t>;

constexpr std::size_t kSampledKills = 16;
constexpr std::size_t kSampledStops = 12;

/// The steps for which `is_wanted(step, turn, turns)`. An instruction's first turn is 1.
template <class IsWanted>
Positions points_where(const Survey& survey, IsWanted is_wanted) {
  std::unordered_map<std::uintptr_t, std::size_t> totals;
  for (const Step& step : survey.steps) ++totals[step.address];
  std::unordered_map<std::uintptr_t, std::size_t> counts;
  Positions points;
  for (std::size_t position = 0; position < survey.steps.size(); ++position) {
    const Step& step = survey.steps[position];
    if (is_wanted(step, ++counts[step.address], totals[step.address])) points.push_back(position);
  }
  return points;
}

bool is_at_an_end(std::size_t turn, std::size_t turns) { return turn <= 2 || turn == turns; }

/// Reaching a turn takes a breakpoint for each one before it, so all of a long loop's take hours.
bool is_change_to_try(const Step& step, std::size_t turn, std::size_t turns) {
  return step.changes && (turns <= 256 || is_at_an_end(turn, turns) || turn % (turns / 16) == 0);
}

Positions kill_points(const Survey& survey) { return points_where(survey, is_change_to_try); }

Positions stop_points(const Survey& survey) {
  return points_where(survey, [](const Step& step, std::size_t turn, std::size_t turns) {
    return is_change_to_try(step, turn, turns) || is_at_an_end(turn, turns);
  });
}

/// Each instruction has about the same chance, however often a loop runs it.
Positions sample(const Survey& survey, Positions points, std::size_t size, std::uint64_t seed) {
  if (is_torture()) return points;
  std::ranges::shuffle(points, std::mt19937_64(seed));
  std::unordered_map<std::uintptr_t, std::size_t> counts;
  std::erase_if(points,
                [&](std::size_t position) { return ++counts[survey.steps[position].address] > 3; });
  points.resize(std::min(size, points.size()));
  std::ranges::sort(points);
  return points;
}

std::string describe(const Survey& survey, std::size_t position) {
  const Step& step = survey.steps[position];
  Dl_info module{};
  dladdr(reinterpret_cast<void*>(step.address), &module);
  std::ostringstream text;
  text << "step " << position << " of " << survey.steps.size() << ", at: addr2line -Cfie "
       << module.dli_fname << " 0x" << std::hex
       << step.address - reinterpret_cast<std::uintptr_t>(module.dli_fbase);
  return text.str();
}

/// Runs one trial. An exception becomes a failure here, so that it is reported with its step.
void attempt(const std::string& what, const StartTrial& start,
             const std::function<void(Trial&)>& run) {
  if (testing::Test::HasFailure()) return;
  SCOPED_TRACE(what);
  try {
    run(*start());
  } catch (const std::exception& error) {
    ADD_FAILURE() << "threw: " << error.what();
  }
}

void kill_at_each(const StartTrial& start, const Survey& survey, const Positions& points,
                  Rescue rescue) {
  const std::string how = rescue == Rescue::housekeeping ? "housekeeping" : "the next user";
  bool was_new = false;
  const auto kill = [&](Trial& trial) {
    trial.victim().kill();
    const bool is_new = trial.check_after_kill(rescue);
    EXPECT_TRUE(is_new || !was_new) << "an earlier kill left the new state, and this one the old";
    was_new = is_new;
  };
  attempt("killed at the start, and left to " + how, start, kill);
  for (const std::size_t position : points) {
    attempt("left to " + how + " when killed after " + describe(survey, position), start,
            [&](Trial& trial) {
              trial.victim().run_to(survey.steps[position]);
              trial.victim().step();
              kill(trial);
            });
  }
  if (survey.is_complete() && !points.empty() && points.back() == kill_points(survey).back() &&
      !testing::Test::HasFailure()) {
    EXPECT_TRUE(was_new) << "a kill after the last change undid the operation";
  }
}

void finish(Trial& trial) {
  EXPECT_EQ(trial.victim().finish(), 0) << "the victim failed";
  trial.check_after_finish();
}

}  // namespace

void Crash::SetUp() {
  if (const std::optional<std::string> obstacle = Victim::obstacle()) GTEST_SKIP() << *obstacle;
  seed_ = bus_identity = test_seed();
  // From a process's first thread on, libc takes other paths in it and in its children. So that
  // thread must come before the survey, and not in some trial after it.
  std::thread([] {}).join();
  stay_on_this_core();
}

void Crash::expect_bias(const Trial& trial) {
  const auto bus = detail::Attachment::open(
      ScratchBus::kName, {.housekeeping_thread = false, .directory = trial.directory()});
  int biases = 0;
  bus->channels.biases.for_each([&](const detail::Bias&, const detail::Key&) { ++biases; });
  EXPECT_EQ(biases, detail::Biases::enable_in_this_process() ? 1 : 0);
}

void Crash::explore(const std::function<std::unique_ptr<Trial>()>& start, Length length) const {
  // This run also binds the library's lazy symbols, once for all the children to come.
  attempt("undisturbed", start, finish);
  Survey survey;
  attempt("single-stepped", start, [&](Trial& trial) {
    survey = length == Length::brief || is_torture() ? trial.victim().survey(trial.directory())
                                                     : trial.victim().survey_system_calls();
    finish(trial);
  });
  if (HasFailure()) return;

  const Positions all_kills = kill_points(survey);
  const Positions all_stops = stop_points(survey);
  ASSERT_FALSE(all_kills.empty()) << "the operation changed nothing";
  const Positions kills = sample(survey, all_kills, kSampledKills, seed_);
  const Positions stops = sample(survey, all_stops, kSampledStops, seed_);
  if (survey.is_complete()) std::cout << survey.instructions << " instructions, ";
  std::cout << survey.steps.size() << (survey.is_complete() ? " on the bus or" : "")
            << " in the kernel; killing after " << kills.size() << " of " << all_kills.size()
            << " changes, stopping at " << stops.size() << " of " << all_stops.size()
            << " places\n";

  kill_at_each(start, survey, kills, Rescue::housekeeping);
  kill_at_each(start, survey, kills, Rescue::next_user);
  for (const std::size_t position : stops) {
    attempt("stopped before " + describe(survey, position), start, [&](Trial& trial) {
      trial.victim().run_to(survey.steps[position]);
      trial.check_while_stopped();
      finish(trial);
    });
  }
}

}  // namespace latchbus::test
