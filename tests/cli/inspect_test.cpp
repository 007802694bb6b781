// Seeing into a bus: typed values by field name, top, and metrics.
#include <unistd.h>

#include <array>
#include <cmath>

#include "cli/program.hpp"
#include "common/json.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

struct Point {
  double x;
  std::int16_t y;
};
LATCHBUS_DESCRIBE(Point, x, y);

struct Route {
  char name[8];
  std::array<Point, 2> points;
};
LATCHBUS_DESCRIBE(Route, name, points);

struct Image {
  std::array<std::uint8_t, 100'000> pixels;
};
LATCHBUS_DESCRIBE(Image, pixels);

class TypedValues : public CommandLine {
 protected:
  TypedValues() { bus->publisher<Route>("route").publish({"up\x1b", {{{1.5, -2}, {0, 7}}}}); }

  const std::string fields_ = R"({"name":"up\u001b","points":[{"x":1.5,"y":-2},{"x":0,"y":7}]})";
  const std::string other_ = R"({"points":[{"x":3,"y":4},{"y":6,"x":5}],"name":"down"})";
};

TEST_F(TypedValues, AreShownByFieldNameButPipedAsBytes) {
  EXPECT_THAT(run({"get", "route"}, "", Sink::terminal), Prints(fields_ + '\n'));
  EXPECT_THAT(run({"get", "route"}), Prints(bus->get("route")->text()));
  EXPECT_THAT(run({"get", "route", "--json"}),
              Prints(EndsWith("\"value\":" + fields_ + ",\"type\":\"latchbus::test::Route\"}\n")));
  for (const Words& words : {Words{"ls"}, {"history", "route"}, {"sub", "#", "--count", "1"}}) {
    EXPECT_THAT(run(words), Prints(EndsWith('\t' + fields_ + '\n'))) << words.front();
  }
}

TEST_F(TypedValues, ALargeOneIsCutShortInAListing) {
  bus->publisher<Image>("image").publish({});
  EXPECT_THAT(run({"ls", "image"}),
              Prints(AllOf(HasSubstr("\t{\"pixels\":[0,0,"), EndsWith("...\n"),
                           testing::SizeIs(testing::Lt(300)))));
}

TEST_F(TypedValues, PutWritesOneFromJsonOrFromItsBytes) {
  const std::string before = bus->get("route")->text();
  EXPECT_THAT(run({"put", "route", other_}), Prints("2\n"));
  EXPECT_EQ(bus->get("route")->as<Route>().points[1].y, 6);
  EXPECT_THAT(run({"put", "copy", "--like", "route", "--file", "-"}, other_ + "\r\n"),
              Prints("1\n"));
  EXPECT_EQ(bus->get("copy")->type_tag(), bus->get("route")->type_tag());
  EXPECT_EQ(bus->get("copy")->hash(), bus->get("route")->hash());
  EXPECT_THAT(run({"put", "route", "--raw", "--file", "-"}, before), Prints("3\n"));
  EXPECT_THAT(run({"put", "route", other_, "--if-seq", "2"}), Exits(1, "is at version 3"));
  EXPECT_EQ(bus->get("route")->text(), before);
  EXPECT_THAT(run({"put", "route", other_, "--if-seq", "3"}), Prints("4\n"));
}

TEST_F(TypedValues, ABadPutNamesTheCauseAndChangesNothing) {
  EXPECT_THAT(run({"put", "route", "north"}), Exits(2, "Route is written as JSON"));
  EXPECT_THAT(run({"put", "route", R"({"name":"x"})"}), Exits(2, "\"points\" is missing"));
  EXPECT_THAT(run({"put", "route", "short", "--raw"}), Exits(2, "Route"));
  EXPECT_THAT(run({"put", "new", other_, "--like", "absent"}), Exits(1, "'absent' has no value"));
  EXPECT_EQ(bus->get("route")->seq(), 1U);
}

class Top : public CommandLine {
 protected:
  Top() {
    bus->put("arm/mode", "auto\x1b[2J");
    bus->put("log", std::string(2000, 'x'));
    bus->publisher<Point>("arm/tip").publish({1.5, 2});
  }
  ~Top() override { static_cast<void>(tmux({"kill-server"})); }

  [[nodiscard]] Outcome once(Words words) const {
    words.insert(words.begin(), {"top", "--once", "--interval", "10ms"});
    return run(words);
  }

  [[nodiscard]] Child keep_writing(std::string_view key) const {
    return Child([&](const Channel& /*parent*/) {
      Bus own = bus.open();
      for (;; usleep(100)) own.put(key, "x");
    });
  }

  /// On a server of this test's own.
  [[nodiscard]] Outcome tmux(Words words) const {
    words.insert(words.begin(),
                 {"env", "LC_ALL=C.UTF-8", "tmux", "-f", "/dev/null", "-S", files.path() / "tmux"});
    return run_other(words);
  }

  void expect_screen(const Words& action, const testing::Matcher<std::string>& wanted) const {
    ASSERT_THAT(tmux(action), Prints(""));
    std::string screen;
    eventually([&] { return wanted.Matches(screen = tmux({"capture-pane", "-p"}).out); });
    ASSERT_THAT(screen, wanted);
  }
};

TEST_F(Top, CountsTheSameLossesAsTheSubscriberAndTheMetrics) {
  Subscriber slow = bus->subscribe("flood", {.queue_depth = 4});
  for (int count = 0; count < 100; ++count) bus->put("flood", "x");
  while (slow.try_next()) {
  }
  ASSERT_EQ(slow.missed(), 96);
  EXPECT_THAT(once({}), Prints(ContainsRegex(" +every +0 +96 +0 B +flood\n")));
  EXPECT_THAT(run({"info", "--prometheus"}),
              Prints(ContainsRegex("subscriber_missed_updates_total[^\n]*flood\"} 96\n")));
}

TEST_F(Top, OnceShowsKeysSubscribersProcessesAndMemory) {
  const Subscriber stalled = bus->subscribe("arm/+", {.start = Start::now});
  for (int count = 0; count < 3; ++count) bus->put("arm/mode", "auto\x1b[2J");
  const Loan loan = bus->publisher("camera").loan(2 * kMiB);
  const std::string pid = std::to_string(getpid());
  EXPECT_THAT(once({}),
              Prints(AllOf(HasSubstr("bus test: 3 keys, 0 updates/s"), HasSubstr("\nmemory: "),
                           ContainsRegex(':' + pid + " +every +3 +0 +0 B +arm/\\+\n"),
                           ContainsRegex(' ' + pid + " +2[.0-9]* MiB +0 B\n"),
                           ContainsRegex("\narm/tip +0 +- +16 B +[.0-9]+m?s +cli_test:" + pid +
                                         " +Point +\\{\"x\":1.5,\"y\":2\\}\n"),
                           HasSubstr(R"("auto\u001b[2J")"))));
}

TEST_F(Top, SortsFiltersAndLimits) {
  const auto lists = [](const std::string& first, const std::string& second) {
    return Prints(ContainsRegex("VALUE\n" + first + " [^\n]*\n" + second + " [^\n]*\n$"));
  };
  EXPECT_THAT(once({"--limit", "2", "--sort", "key"}), lists("arm/mode", "arm/tip"));
  EXPECT_THAT(once({"--limit", "2", "--sort", "key", "--reverse"}), lists("log", "arm/tip"));
  EXPECT_THAT(once({"--limit", "2", "--sort", "size"}), lists("log", "arm/tip"));
  EXPECT_THAT(once({"--limit", "2", "--sort", "age"}), lists("arm/tip", "log"));
  EXPECT_THAT(once({"arm/#"}), lists("arm/mode", "arm/tip"));
  EXPECT_THAT(once({"--limit", "0"}), Prints(HasSubstr("3 keys, 0 updates/s; the first 0")));
}

TEST_F(Top, TheKeyThatIsBeingWrittenHasARateAndComesFirst) {
  const Child writer = keep_writing("log");
  // On a loaded machine, the writer may miss a whole interval.
  EXPECT_TRUE(eventually([&] {
    const tools::Json first = tools::parse_json(once({"--json", "--limit", "1"}).out);
    return first.find("key")->text == "log" && std::stod(first.find("rate")->text) > 0;
  }));
}

TEST_F(Top, JitterIsThatOfThePeriodsThatTheWriterKept) {
  const Child writer([&](const Channel& /*parent*/) {
    Bus own = bus.open();
    for (int count = 0;; usleep(++count % 2 == 0 ? 2000 : 12000)) own.put("log", "x");
  });
  // The periods are 5 ms either side of their mean. A loaded machine may spoil an interval.
  EXPECT_TRUE(eventually([&] {
    const Outcome outcome = run({"top", "--json", "--limit", "1", "--interval", "150ms"});
    const tools::Json first = tools::parse_json(outcome.out);
    const tools::Json& jitter = *first.find("jitter");
    return jitter.type == tools::Json::Type::number &&
           std::abs(std::stod(jitter.text) - 0.005) < 0.002;
  }));
  EXPECT_THAT(once({"--json", "arm/tip"}), Prints(HasSubstr("\"jitter\":null")));
}

TEST_F(Top, MeasuresAWholeIntervalHoweverLongItTookToReadTheKeys) {
  for (int index = 0; index < 200'000; ++index) bus->put("many/" + std::to_string(index), "x");
  const Child writer = keep_writing("log");
  // On a loaded machine, the writer may miss a whole interval.
  EXPECT_TRUE(eventually([&] {
    const Outcome outcome = run({"top", "--json", "--limit", "1", "--interval", "10ms"});
    return tools::parse_json(outcome.out).find("jitter")->type == tools::Json::Type::number;
  }));
}

TEST_F(Top, PlotsANumberOfEachKeyThatHasIt) {
  bus->put("json", R"({"x": -1e308})");
  bus->put("text", R"({"x": "1"})");
  EXPECT_THAT(
      once({"--plot", "x"}),
      Prints(ContainsRegex("LAST +x\narm/tip +1.5 +1.5 +1.5 +[^\n]+\njson +-1e.308 [^\n]+\n\n")));
  EXPECT_THAT(once({"--plot", "no[such"}), Prints(HasSubstr("(none has this number)")));
  EXPECT_THAT(once({"--plot", "x", "--json"}), Exits(2, "not both"));

  const Child writer([&](const Channel& /*parent*/) {
    Publisher<double> out = bus.open().publisher<double>("wave");
    for (int count = 0;; usleep(1000)) out.publish(++count / 5 % 2 == 0 ? -1e308 : 1e308);
  });
  const auto has_both_ends = ContainsRegex("\nwave +-1e.308 +1e.308 [^\n]*(▁█|█▁)");
  EXPECT_TRUE(eventually([&] {
    const Outcome outcome = run_other({"env", "LC_ALL=C.UTF-8", LATCHBUS_PROGRAM, "top",
                                       "--interval", "100ms", "--plot", "value"});
    return testing::Value(outcome.out, has_both_ends);
  }));
}

TEST_F(Top, OnATerminalItFollowsTheBusTheKeyboardAndAResize) {
  for (int index = 100; index < 200; ++index) bus->put("many/" + std::to_string(index), "名前");
  expect_screen(
      {"new-session", "-d", "-x", "100", "-y", "30", "sh", "-c",
       "\"$0\" top --interval 50ms --sort key; echo ended with $?; read -r line", LATCHBUS_PROGRAM},
      AllOf(HasSubstr("103 keys"), HasSubstr("名前"), Not(HasSubstr("many/199"))));
  expect_screen({"send-keys", "End"}, HasSubstr("many/199"));
  expect_screen({"send-keys", "s"}, ContainsRegex("VALUE\nlog "));
  expect_screen({"send-keys", "/", "a#", "Enter"}, Not(ContainsRegex("q quit|nothing for all")));
  bus->put("arm/late", "here");
  expect_screen({"send-keys", "BSpace", "rm/", "Enter"},
                AllOf(HasSubstr("3 keys under arm/#"), HasSubstr("here")));
  expect_screen({"send-keys", "p", "y", "Enter"}, ContainsRegex("LAST +y\narm/tip +2 +2 +2 +▁▁"));
  expect_screen({"send-keys", "Tab", "Tab"}, AllOf(HasSubstr("PROCESS"), Not(HasSubstr("VALUE"))));
  expect_screen({"resize-window", "-x", "20", "-y", "3"}, EndsWith("\nq quit   / filter  ~\n"));
  expect_screen({"send-keys", "q"}, HasSubstr("ended with 0"));
}

using Metrics = CommandLine;

TEST_F(Metrics, OddNamesStayDataAndPromtoolAcceptsThem) {
  const Subscriber first = bus->subscribe("a\"b\\\n\x1b/#");
  const Subscriber twin = bus->subscribe("a\"b\\\n\x1b/#");
  bus->put("a\"b\\\n\x1b/c", "1");
  const auto lag_of = [](const std::string& id) {
    return R"(latchbus_subscriber_lag_updates{bus="test",node="cli_test",pid=")" +
           std::to_string(getpid()) + "\",id=\"" + id + R"(",patterns="a\"b\\\n\\u001b/#"} 1)";
  };
  const Outcome metrics = run({"info", "--prometheus"});
  EXPECT_THAT(metrics,
              Prints(AllOf(HasSubstr("# TYPE latchbus_keys gauge\nlatchbus_keys{bus=\"test\"} 1\n"),
                           HasSubstr("latchbus_processes{bus=\"test\"} 1\n"),
                           HasSubstr(lag_of("0")), HasSubstr(lag_of("1")))));
  expect_promtool_to_accept(metrics.out);
}

TEST_F(Metrics, CountPublishesOfEveryPublishersKeyAndOfSomeOthers) {
  Publisher<> out = bus->publisher("z");
  for (int count = 0; count < 3; ++count) out.publish("x");
  const Server<> server = bus->server("plan");
  for (int key = 0; key < 1000; ++key) bus->put(std::to_string(key), "x");
  EXPECT_THAT(run({"info", "--prometheus"}),
              Prints(AllOf(HasSubstr("latchbus_publishes_total{bus=\"test\",key=\"999\"} 1\n"),
                           HasSubstr("latchbus_publishes_truncated{bus=\"test\"} 0\n"),
                           HasSubstr("latchbus_service_servers{bus=\"test\",service=\"plan\"} 1\n"),
                           HasSubstr("latchbus_publishers{bus=\"test\",node=\"cli_test\""))));
  bus->put("one more", "x");
  EXPECT_THAT(run({"info", "--prometheus"}),
              Prints(AllOf(HasSubstr("latchbus_publishes_total{bus=\"test\",key=\"z\"} 3\n"),
                           HasSubstr("latchbus_publishes_truncated{bus=\"test\"} 1\n"),
                           Not(HasSubstr("one more")))));
}

TEST_F(Metrics, GiveTheAgeOfADurablesOldestMessage) {
  ASSERT_THAT(run({"init", "--store-dir", bus.options().directory / "store"}), Prints(""));
  Stream jobs = bus->stream("jobs");
  Durable durable = jobs.durable("workers");
  const auto reported_age = [&] {
    const std::string series = "\nlatchbus_durable_oldest_message_age_seconds{";
    const std::string text = run({"info", "--prometheus"}).out;
    return std::chrono::duration<double>(std::stod(text.substr(text.find(' ', text.find(series)))));
  };
  EXPECT_EQ(reported_age().count(), 0);
  for (const char* const text : {"first", "second"}) {
    jobs.append(text);
    usleep(20'000);  // So that their ages differ.
  }
  for (int count = 0; count < 2; ++count) {
    const Message oldest = durable.try_next().value();
    const Duration least = oldest.age();
    const auto age = reported_age();
    EXPECT_GE(age, least);
    EXPECT_LE(age, oldest.age());
    oldest.ack();
  }
  EXPECT_EQ(reported_age().count(), 0);
}

}  // namespace
}  // namespace latchbus::test
