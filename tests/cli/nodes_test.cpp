// Who is on the bus: graph, wait, and sub's reports of liveliness.
#include <unistd.h>

#include <map>
#include <set>
#include <sstream>

#include "cli/program.hpp"
#include "common/json.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;

struct Sweep {
  int sensor;
};
LATCHBUS_DESCRIBE(Sweep, sensor);

class Nodes : public CommandLine {
 protected:
  [[nodiscard]] Bus open_node(const std::string& name) const {
    BusOptions options = bus.options();
    options.node = name;
    return Bus::open(ScratchBus::kName, options);
  }

  /// Each edge, as the first lines of the labels at its ends.
  [[nodiscard]] std::set<std::string> edges() const {
    std::map<std::string, std::string> labels;
    std::set<std::string> all;
    std::istringstream lines(run({"graph", "--dot"}).out);
    for (std::string line; std::getline(lines, line);) {
      std::string from;
      std::string arrow;
      std::string to;
      std::istringstream(line) >> from >> arrow >> to;
      if (arrow == "->") {
        all.insert(labels.at(from) + " > " + labels.at(to.substr(0, to.size() - 1)));
      } else if (const std::size_t start = line.find('"'); start != std::string::npos) {
        labels[from] =
            line.substr(start + 1, std::min(line.find("\\n"), line.rfind('"')) - start - 1);
      }
    }
    return all;
  }

  const std::string pid = std::to_string(getpid());
};

TEST_F(Nodes, GraphListsEachRoleAsTextJsonAndGraphviz) {
  Bus imu = open_node("imu");
  Bus planner = open_node("planner");
  const auto raw = imu.publisher<double>("imu/raw", {.exclusive = true});
  const auto sweeps = imu.publisher<Sweep>("sweep/s{sensor}");
  const auto client = imu.client<int, double>("plan");
  const auto server = planner.server<int, double>("plan");
  const Subscriber in = planner.subscribe({"imu/#", "sweep/s1", "sweep/s1/x"});

  const std::string of_imu = "imu\t" + pid + '\t';
  const std::string of_planner = "planner\t" + pid + '\t';
  EXPECT_THAT(
      run({"graph"}),
      Prints("cli_test\t" + pid + '\n' + of_imu + "publishes\timu/raw\tdouble (exclusive)\n" +
             of_imu + "publishes\tsweep/s{sensor}\tlatchbus::test::Sweep\n" + of_imu +
             "calls\tplan\tint -> double\n" + of_planner + "subscribes\timu/#\n" + of_planner +
             "subscribes\tsweep/s1\n" + of_planner + "subscribes\tsweep/s1/x\n" + of_planner +
             "serves\tplan\tint -> double\n"));

  const tools::Json graph = tools::parse_json(run({"graph", "--json"}).out);
  const tools::JsonChildren& nodes = graph.find("nodes")->children;
  EXPECT_THAT(nodes[1].dump(),
              HasSubstr(R"({"key":"imu/raw","type":"double","exclusive":true,"template":false})"));
  EXPECT_EQ(
      nodes[2].dump(),
      R"({"name":"planner","pid":)" + pid +
          R"(,"publishes":[],"subscribes":["imu/#","sweep/s1","sweep/s1/x"],)"
          R"("serves":[{"service":"plan","request_type":"int","reply_type":"double"}],"calls":[]})");

  EXPECT_THAT(edges(),
              testing::UnorderedElementsAre("imu > imu/raw", "imu > sweep/s{sensor}", "imu > plan",
                                            "plan > planner", "imu/raw > planner",
                                            "sweep/s{sensor} > planner", "sweep/s1/x > planner"));
}

TEST_F(Nodes, OddNamesStayTextInEachForm) {
  const Publisher<> out = open_node("a\"];\x1b").publisher("k\\N&lt;\t");
  EXPECT_THAT(run({"graph"}), Prints(HasSubstr(R"("a\"];\u001b")"
                                               "\t" +
                                               pid +
                                               "\tpublishes\t"
                                               R"("k\\N&lt;\t")")));
  EXPECT_THAT(run({"graph", "--dot"}),
              Prints(testing::AllOf(HasSubstr(R"([label="a\"];\\u001b\npid )"),
                                    HasSubstr(R"([label="k\\N&amp;lt;\\t\nbytes", shape=box];)"))));
  const tools::Json graph = tools::parse_json(run({"graph", "--json"}).out);
  EXPECT_EQ(graph.find("nodes")->children[0].find("name")->text, "a\"];\x1b");
  EXPECT_THAT(run({"graph", "--dot", "--json"}), Exits(2, "not both"));
  EXPECT_THAT(run({"graph", "--bus", "typo"}), Exits(1, "typo"));
}

TEST_F(Nodes, WaitEndsWithAnArrivalOrAnExit) {
  EXPECT_THAT(run({"wait", "imu", "--timeout", "1ms"}), Exits(1, "has not come"));
  EXPECT_THAT(run({"wait", "a+b"}), Exits(2, "cannot name a node"));
  Program arrival = start({"wait", "imu"});
  ASSERT_TRUE(bus->wait_for_node("latchbus wait", kLongWait));
  std::optional<Bus> imu = open_node("imu");
  EXPECT_THAT(arrival.finish(), Prints(pid + '\n'));
  EXPECT_THAT(run({"wait", "imu", "--exit", "--timeout", "1ms"}), Exits(1, "is still there"));
  Program exit = start({"wait", "imu", "--exit"});
  ASSERT_TRUE(bus->wait_for_node("latchbus wait", kLongWait));
  imu.reset();
  EXPECT_THAT(exit.finish(), Prints(""));
}

TEST_F(Nodes, SubTellsOfDeadlinesAndLostWriters) {
  std::optional<Publisher<Sweep>> out = bus->publisher<Sweep>("a");
  out->publish({7});
  EXPECT_THAT(run({"sub", "a", "--deadline", "5ms", "--kinds", "stale", "--count", "1", "--json"}),
              Prints(R"({"key":"a","seq":1,"kind":"stale","missed":0})"
                     "\n"));
  EXPECT_THAT(run({"sub", "a", "--deadline", "5ms", "--fields", "sensor", "--count", "2"}),
              Prints("a\t1\tcreated\t7\na\t1\tstale\n"));
  EXPECT_THAT(run({"sub", "a", "--deadline", "5ms", "--csv"}), Exits(2, "no place"));
  EXPECT_THAT(run({"sub", "a", "--kinds", "stale"}), Exits(2, "needs --deadline"));
  Program sub = start({"sub", "a", "--writer-lost", "--count", "2"});
  EXPECT_THAT(sub.read_line(), HasSubstr("created"));
  out.reset();
  EXPECT_THAT(sub.finish(), Prints("a\t1\twriter_lost\n"));
}

}  // namespace
}  // namespace latchbus::test
