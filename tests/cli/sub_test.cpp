// sub: what it prints, and each way that it ends.
#include <csignal>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

class Sub : public CommandLine {
 protected:
  Sub() { bus->put("arm/pose", "home"); }

  static constexpr const char* kFirstLine = "arm/pose\t1\tcreated\thome";
};

TEST_F(Sub, PrintsCurrentValuesThenEachUpdateAsItComes) {
  Program sub = start({"sub", "arm/#", "mode", "--count", "4"});
  EXPECT_EQ(sub.read_line(), kFirstLine);
  bus->put("other", "unheard");
  bus->put("mode", "two\nlines");
  EXPECT_EQ(sub.read_line(), "mode\t1\tcreated\t\"two\\nlines\"");
  bus->put("arm/pose", "away");
  bus->erase("mode");
  EXPECT_THAT(sub.finish(), Prints("arm/pose\t2\tupdated\taway\nmode\t2\terased\n"));
}

TEST_F(Sub, JsonAddsKindAndMissed) {
  Program sub = start({"sub", "#", "--json", "--count", "2"});
  EXPECT_EQ(sub.read_line(), R"({"key":"arm/pose","seq":1,"hash":")" + hash_digits("home") +
                                 R"(","size":4,"value":"home","kind":"created","missed":0})");
  bus->erase("arm/pose");
  EXPECT_EQ(sub.read_line(), R"({"key":"arm/pose","seq":2,"hash":"0000000000000000","size":0,)"
                             R"("value":null,"kind":"erased","missed":0})");
}

TEST_F(Sub, LatestSkipsVersionsAndCountsThem) {
  Program sub = start({"sub", "#", "--latest", "--count", "2"});
  EXPECT_EQ(sub.read_line(), kFirstLine);
  sub.child().stop();
  for (const char* value : {"a", "b", "c"}) bus->put("arm/pose", value);
  sub.child().resume();
  EXPECT_THAT(sub.finish(), Prints("arm/pose\t4\tupdated (missed 2)\tc\n"));
}

TEST_F(Sub, NowSkipsTheCurrentValues) {
  EXPECT_THAT(run({"sub", "#", "--now", "--timeout", "0.05"}), Exits(1, "timed out after 0.05 s"));
}

TEST_F(Sub, KindsAndKeysOnlyNarrowWhatIsPrinted) {
  Program sub =
      start({"sub", "#", "--kinds", "created,erased", "--keys-only", "--json", "--count", "2"});
  EXPECT_EQ(sub.read_line(), R"({"key":"arm/pose","seq":1,"kind":"created","missed":0})");
  bus->put("arm/pose", "away");
  bus->erase("arm/pose");
  EXPECT_THAT(sub.finish(), Prints(HasSubstr(R"("seq":3,"kind":"erased")")));
}

TEST_F(Sub, KnownHashesLeaveOnlyTheDifference) {
  bus->put("mode", "auto");
  const std::string known = write_file("known", hash_digits("home") + " arm/pose\n1f gone\n");
  const Outcome outcome = run({"sub", "#", "--known", known, "--timeout", "0"});
  EXPECT_THAT(outcome.out, HasSubstr("mode\t1\tcreated\tauto\n"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("gone\t[0-9]+\terased\n"));
  EXPECT_THAT(outcome.out, testing::Not(HasSubstr("arm/pose")));
}

TEST_F(Sub, ATimeOutIsStatusOneAndSparesTheCurrentValues) {
  for (int index = 0; index < 50; ++index) bus->put("key/" + std::to_string(index), "value");
  const Outcome outcome = run({"sub", "key/#", "--count", "51", "--timeout", "0"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 50);
  EXPECT_EQ(run({"sub", "key/#", "--count", "50", "--timeout", "0"}).status, 0);
}

TEST_F(Sub, EndsQuietlyWhenItsReaderGoesWhileItIsIdle) {
  Program sub = start({"sub", "#"});
  EXPECT_EQ(sub.read_line(), kFirstLine);
  sub.close_output();
  EXPECT_THAT(sub.finish(), Prints(""));
}

TEST_F(Sub, EndsQuietlyWhenItsReaderGoesInTheMiddleOfALine) {
  bus->put("large", std::string(2 * kMiB, 'x'));
  Program sub = start({"sub", "large"});
  ASSERT_TRUE(eventually([&] { return sub.output_is_full(); }));
  sub.close_output();
  EXPECT_THAT(sub.finish(), Prints(""));
}

TEST_F(Sub, EndsQuietlyOnASignal) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Program sub = start({"sub", "#"});
    EXPECT_EQ(sub.read_line(), kFirstLine);
    kill(sub.child().pid(), signal);
    EXPECT_THAT(sub.finish(), Prints(""));
  }
}

TEST_F(Sub, ASignalEndsItEvenIfNobodyReadsItsOutput) {
  bus->put("large", std::string(2 * kMiB, 'x'));
  Program sub = start({"sub", "large"});
  ASSERT_TRUE(eventually([&] { return sub.output_is_full(); }));
  kill(sub.child().pid(), SIGTERM);
  EXPECT_EQ(sub.child().wait(), 0);
}

TEST_F(Sub, FailsWhenTheBusIsDestroyed) {
  bus.skip_final_check();
  Program sub = start({"sub", "#"});
  EXPECT_EQ(sub.read_line(), kFirstLine);
  EXPECT_THAT(run({"destroy"}), Prints(""));
  EXPECT_THAT(sub.finish(), Exits(2, "removed"));
}

TEST_F(Sub, SaysSoAndStartsAgainWhenItLags) {
  // The smaller the bus, the fewer erases it keeps for a subscriber.
  Bus small =
      Bus::open("small", {.capacity_bytes = 16 * kMiB, .directory = bus.options().directory});
  small.put("arm/pose", "home");
  Program sub = start({"sub", "#", "--latest", "--bus", "small"});
  EXPECT_EQ(sub.read_line(), kFirstLine);
  sub.child().stop();
  for (int index = 0; index < 100'000; ++index) {
    const std::string key = "brief/" + std::to_string(index);
    small.put(key, "");
    small.erase(key);
  }
  small.maintain();
  sub.child().resume();
  while (sub.read_line() != kFirstLine) {
  }
  kill(sub.child().pid(), SIGTERM);
  EXPECT_THAT(sub.finish(), FieldsAre(0, testing::_, HasSubstr("starting again")));
}

TEST_F(CommandLine, SubFiltersByContentAndCanTellWhenAKeyStopsMatching) {
  bus->put("AMD", R"({"price":10})");
  bus->put("INTC", R"({"price":60})");
  Program sub = start({"sub", "#", "--where", "price > 50", "--unmatched", "--count", "2"});
  EXPECT_EQ(sub.read_line(), "INTC\t1\tcreated\t{\"price\":60}");
  bus->put("AMD", R"({"price":11})");
  bus->put("INTC", R"({"price":40})");
  EXPECT_THAT(sub.finish(), Prints(testing::StartsWith("INTC\t2\tunmatched")));
}

}  // namespace
}  // namespace latchbus::test
