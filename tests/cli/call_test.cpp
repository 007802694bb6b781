// call: JSON to a service, and its reply.
#include "cli/program.hpp"

namespace latchbus::test {
namespace {

struct Waypoint {
  double x;
  bool stop;
};

class CallCommand : public CommandLine {
 protected:
  Server<Waypoint, Waypoint> typed_ = bus->server<Waypoint, Waypoint>("plan");
  Server<> untyped_ = bus->server("echo");
};

TEST_F(CallCommand, TakesAndGivesJsonForATypedService) {
  Program program = start({"call", "plan", R"({"x": 1.5, "stop": true})"});
  Request<Waypoint, Waypoint> request = typed_.next(kLongWait).value();
  EXPECT_TRUE(request.value().stop);
  request.progress(50);
  request.reply({request.value().x * 3, false});
  const Outcome outcome = program.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "{\"x\":4.5,\"stop\":false}\n");
  EXPECT_EQ(outcome.err, "latchbus: progress: 50\n");
}

TEST_F(CallCommand, PassesBytesAsTheyAre) {
  const std::string bytes = patterned(5000, 1);
  for (const auto& [words, sent] : {std::pair(Words{"call", "echo", "--file", "-"}, bytes),
                                    std::pair(Words{"call", "echo", "-1"}, std::string("-1")),
                                    std::pair(Words{"call", "echo"}, std::string())}) {
    Program program = start(words, bytes);
    Request<> request = untyped_.next(kLongWait).value();
    request.reply(request.value());
    EXPECT_THAT(program.finish(), Prints(sent));
  }
}

TEST_F(CallCommand, PrintsEachReportAsItComesInJson) {
  Program program = start({"call", "echo", "go", "--json"});
  Request<> request = untyped_.next(kLongWait).value();
  request.progress("half");
  EXPECT_THAT(program.read_line(), testing::EndsWith(R"("value":"half","kind":"progress"})"));
  request.reply("done");
  EXPECT_THAT(program.read_line(), testing::EndsWith(R"("value":"done","kind":"reply"})"));
  EXPECT_EQ(program.finish().status, 0);
}

TEST_F(CallCommand, WaitsForAServerToCome) {
  Program program = start({"call", "later", "7", "--timeout", "30"});
  ASSERT_TRUE(eventually([&] { return bus->stats().processes.size() == 2; }));
  Server<int, int> server = bus->server<int, int>("later");
  server.next(kLongWait).value().reply(-7);
  EXPECT_THAT(program.finish(), Prints("-7\n"));
}

TEST_F(CallCommand, NamesEachFault) {
  EXPECT_THAT(run({"call", "plan", R"({"x": 1})"}), Exits(2, "stop"));
  EXPECT_THAT(run({"call", "plan"}), Exits(2, "Waypoint, so give a VALUE"));
  EXPECT_THAT(run({"call", "plan", "abc", "--raw"}), Exits(2, "3 bytes"));
  EXPECT_THAT(run({"call", "plna", "--timeout", "0"}), Exits(1, "There are: echo, plan"));
  EXPECT_THAT(run({"call", "echo", "--timeout", "10ms"}), Exits(1, "no reply within 0.01 s"));
  EXPECT_FALSE(typed_.try_next());
  EXPECT_FALSE(untyped_.try_next());

  Program program = start({"call", "echo"});
  untyped_.next(kLongWait).value().fail("no \x1b[31mpath");
  EXPECT_THAT(program.finish(), Exits(2, R"(the call failed: no \u001b[31mpath)"));
}

TEST_F(CallCommand, IsCancelledByItsOwnEnd) {
  Program program = start({"call", "echo", "--timeout", "30"});
  const Request<> request = untyped_.next(kLongWait).value();
  EXPECT_FALSE(request.cancelled());
  program.child().kill();
  EXPECT_TRUE(eventually([&] { return request.cancelled(); }));
}

}  // namespace
}  // namespace latchbus::test
