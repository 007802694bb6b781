// `latchbus bench`: what it prints, and that it leaves nothing behind. No time is judged.
#include <poll.h>
#include <sys/inotify.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <sstream>

#include "bench_timing/process.hpp"
#include "cli/program.hpp"

namespace latchbus::test {
namespace {

class Bench : public CommandLine {
 protected:
  void SetUp() override {
    if (timing::allowed_cpus().size() < 2) GTEST_SKIP() << "it needs two CPUs";
  }

  [[nodiscard]] std::set<std::filesystem::path> bus_files() const {
    const std::filesystem::directory_iterator entries(bus.options().directory);
    return {begin(entries), end(entries)};
  }
};

TEST_F(Bench, PrintsTheFloorAndEachRoundTripAndTouchesNoOtherBus) {
  const auto files_before = bus_files();
  const std::string times = "( +[1-9][0-9]* ns){3} +";
  const std::string ratio = "[0-9]+\\.[0-9][0-9]\n";
  EXPECT_THAT(run({"bench", "--duration", "10ms"}),
              Prints(testing::MatchesRegex(
                  "ROUND TRIP +P50 +P99 +P99.9 +TIMES THE FLOOR\n"
                  "floor" +
                  times + "1\\.00\n" + "value, 32 B" + times + ratio + "value, 256 B" + times +
                  ratio + "loan, 1(\\.0)? MiB" + times + ratio +
                  "\nTwo processes polled on CPUs [0-9]+ and [0-9]+\\..*")));
  EXPECT_EQ(bus_files(), files_before);
  EXPECT_EQ(bus->changes_since({}).keys.size(), 0U);
}

TEST_F(Bench, JsonHasOneObjectForEachWithPercentilesInOrder) {
  const Outcome outcome = run({"bench", "--json", "--duration", "10ms"});
  ASSERT_THAT(outcome, Prints(testing::_));
  const auto [first_cpu, second_cpu] = timing::choose_two_cpus();
  const std::string figures = R"(,"p50_ns":[0-9]+,"p99_ns":[0-9]+,"p999_ns":[0-9]+,)"
                              R"("times_floor":[0-9]+\.[0-9]+,"trips":[1-9][0-9]*,"cpus":\[)" +
                              std::to_string(first_cpu) + "," + std::to_string(second_cpu) +
                              R"(\]\})";
  std::istringstream lines(outcome.out);
  std::string line;
  for (const char* subject : {R"("floor","bytes":8)", R"("value","bytes":32)",
                              R"("value","bytes":256)", R"("loan","bytes":1048576)"}) {
    std::getline(lines, line);
    ASSERT_THAT(line, testing::MatchesRegex(R"(\{"kind":)" + (subject + figures)));
    const auto member = [&](const std::string& name) {
      return std::stoull(line.substr(line.find(':', line.find(name)) + 1));
    };
    EXPECT_GT(member("p50_ns"), 0U);
    EXPECT_LE(member("p50_ns"), member("p99_ns"));
    EXPECT_LE(member("p99_ns"), member("p999_ns"));
  }
  EXPECT_FALSE(std::getline(lines, line)) << line;
}

TEST_F(Bench, ASignalEndsItAndRemovesItsBus) {
  const auto files_before = bus_files();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const timing::Descriptor watch(inotify_init1(IN_CLOEXEC));
    ASSERT_GE(inotify_add_watch(watch.number(), bus.options().directory.c_str(), IN_CREATE), 0);
    // Whoever runs the tests may be ignoring it, and a program inherits that.
    const auto handler = std::signal(signal, SIG_DFL);
    Program program = start({"bench", "--duration", "10"});
    std::signal(signal, handler);
    pollfd bus_appears{watch.number(), POLLIN, 0};
    ASSERT_EQ(poll(&bus_appears, 1, 60'000), 1);

    kill(program.child().pid(), signal);
    const Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(outcome.out + outcome.err, "");
    EXPECT_EQ(bus_files(), files_before);
  }
}

TEST_F(CommandLine, BenchOnOneCpuSaysThatItNeedsTwo) {
  const std::string cpu = std::to_string(timing::allowed_cpus().front());
  EXPECT_THAT(run_other({"taskset", "-c", cpu, LATCHBUS_PROGRAM, "bench"}),
              Exits(2, "bench needs two CPUs"));
}

TEST_F(CommandLine, BenchRefusesADurationOutOfRange) {
  for (const char* duration : {"0", "11", "1h"}) {
    EXPECT_THAT(run({"bench", "--duration", duration}), Exits(2, "from 10ms to 10s"));
  }
}

}  // namespace
}  // namespace latchbus::test
