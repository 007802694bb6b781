// What `consume` acknowledges: with a command, and into a pipe.
#include <csignal>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::FieldsAre;
using testing::HasSubstr;

class Consume : public CommandLine {
 protected:
  Consume() {
    BusOptions options = bus.options();
    options.store_dir = options.directory / "store";
    Bus::open(ScratchBus::kName, options).stream("jobs", {.pattern = "jobs/#"});
  }

  static Words consume(Words words) {
    words.insert(words.begin(), {"consume", "jobs", "--durable", "worker"});
    return words;
  }
  Stream jobs() { return bus->stream("jobs"); }
  DurableInfo worker() { return jobs().durables().at(0); }
};

TEST_F(Consume, GivesTheCommandEachValueAndFactsAboutIt) {
  const std::string bytes("a\0b\n", 4);
  bus->put("jobs/$(x) y", bytes);
  bus->erase("jobs/$(x) y");
  const char* const script =
      R"(echo "$0 $1 $LATCHBUS_OFFSET $LATCHBUS_KEY $LATCHBUS_SEQ $LATCHBUS_KIND"; cat)";
  EXPECT_THAT(
      run(consume({"--count", "2", "--exec", "sh", "-c", script, "--json", "--"})),
      Prints("--json -- 1 jobs/$(x) y 1 created\n" + bytes + "--json -- 2 jobs/$(x) y 2 erased\n"));
  EXPECT_EQ(worker().acknowledged, 2);

  jobs().append("text");
  EXPECT_THAT(run(consume({"--json", "--count", "1", "--exec", "--", "cat"})),
              Prints(AllOf(HasSubstr(R"("value":"text")"), testing::EndsWith("}\n"))));
  jobs().append(std::string(4 * kMiB, 'x'));
  EXPECT_THAT(run(consume({"--count", "1", "--exec", "true"})), Prints(""));
  EXPECT_EQ(worker().acknowledged, 4);
}

TEST_F(Consume, AcknowledgesOnlyWhenTheCommandExitsWithZero) {
  jobs().append("job");
  const char* const script = "case $LATCHBUS_DELIVERIES in 1) exit 3;; 2) kill -PIPE $$;; esac";
  EXPECT_THAT(run(consume({"--count", "2", "--exec", "sh", "-c", script})),
              FieldsAre(0, "", AllOf(HasSubstr("exited with 3"), HasSubstr("signal 13"))));
  EXPECT_EQ(worker().acknowledged, 0);
  EXPECT_THAT(run(consume({"--count", "1", "--exec", "sh", "-c", script})), Prints(""));
  EXPECT_EQ(worker().acknowledged, 1);
}

TEST_F(Consume, StopsAtACommandThatCannotBeRun) {
  jobs().append("job");
  EXPECT_THAT(run(consume({"--exec", "./absent"})), Exits(2, "cannot run './absent'"));
  EXPECT_THAT(run(consume({"--exec"})), Exits(2, "--exec"));
  EXPECT_EQ(worker().acknowledged, 0);
}

TEST_F(Consume, KeepsAMessageWhileItsCommandRunsAndLetsThatFinishWhenToldToStop) {
  for (const char* text : {"long", "next"}) jobs().append(text);
  Program running =
      start(consume({"--ack-wait", "1", "--max-pending", "1", "--exec", "sh", "-c",
                     R"(echo started; "$0" sub go --count 1 >/dev/null)", LATCHBUS_PROGRAM}));
  ASSERT_EQ(running.read_line(), "started");
  EXPECT_FALSE(jobs().durable("worker").next(1500ms));
  kill(running.child().pid(), SIGTERM);
  bus->put("go", "");
  EXPECT_THAT(running.finish(), Prints(""));
  EXPECT_EQ(worker().acknowledged, 1);
}

TEST_F(Consume, IntoAPipeAcknowledgesOnlyTheLinesThatWereRead) {
  for (int count = 0; count < 300; ++count) jobs().append("job");
  const char* const script = R"("$0" consume jobs --durable worker | head -n 1)";
  EXPECT_THAT(run_other({"sh", "-c", script, LATCHBUS_PROGRAM}),
              Prints("1\t\"\"\t0\tcreated\tjob\n"));
  EXPECT_EQ(std::tuple(worker().acknowledged, worker().lag), std::tuple(1, 299));

  Program unread = start(consume({}));
  ASSERT_TRUE(eventually([&] { return worker().redelivered == 1; }));
  unread.close_output();
  EXPECT_EQ(unread.child().wait(), 0);
  EXPECT_EQ(worker().acknowledged, 1);
}

}  // namespace
}  // namespace latchbus::test
