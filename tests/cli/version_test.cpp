// configure, history, get --seq and diff.
#include <array>
#include <limits>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;

struct Joint {
  float angle;
  std::int8_t turns;
};
LATCHBUS_DESCRIBE(Joint, angle, turns);

struct Arm {
  std::array<char, 4> name;
  bool powered;
  std::array<Joint, 2> joints;
  std::uint64_t ticks;
  double load;
};
LATCHBUS_DESCRIBE(Arm, name, powered, joints, ticks, load);

class Versions : public CommandLine {
 protected:
  Versions() { bus->configure("#", {.history = 3}); }

  Outcome diff(const std::string& before, const std::string& after, bool json = false) {
    const std::string from = std::to_string(bus->put("key", before));
    Words words{"diff", "key", from, std::to_string(bus->put("key", after))};
    if (json) words.emplace_back("--json");
    return run(words);
  }
};

TEST_F(CommandLine, ConfigureSetsRulesAndListsThem) {
  EXPECT_THAT(run({"configure"}), Prints(""));
  EXPECT_THAT(run({"configure", "orders/#", "--history", "16"}), Prints(""));
  EXPECT_THAT(run({"configure", "orders/#", "--ttl", "0.25"}), Prints(""));
  EXPECT_THAT(run({"configure"}), Prints("orders/#\thistory 16\tttl 0.25\n"));
  EXPECT_THAT(run({"configure", "--json"}),
              Prints("{\"pattern\":\"orders/#\",\"history\":16,\"ttl\":0.25}\n"));
  EXPECT_THAT(run({"configure", "orders/#", "--history", "0"}), Exits(2, "history"));
  EXPECT_THAT(run({"configure", "orders/#"}), Exits(2, "--history or --ttl"));
  EXPECT_THAT(run({"configure", "--history", "2"}), Exits(2, "needs a PATTERN"));
}

TEST_F(Versions, AMissingVersionIsToldApartByItsCause) {
  bus->put("key", "one");
  bus->put("key", "two");
  bus->erase("key");
  bus->put("key", "four");
  EXPECT_THAT(run({"get", "key", "--seq", "1"}), Exits(1, "is gone"));
  EXPECT_THAT(run({"get", "key", "--seq", "2"}), Prints("two"));
  EXPECT_THAT(run({"get", "key", "--seq", "3"}), Exits(1, "is an erase"));
  EXPECT_THAT(run({"get", "key", "--seq", "5"}), Exits(1, "never existed"));
  EXPECT_THAT(run({"diff", "key", "1", "4"}), Exits(1, "version 1 of 'key' is gone"));
}

TEST_F(Versions, HistoryListsWhatIsKeptOldestFirst) {
  EXPECT_THAT(run({"history", "key"}), Exits(1, "no versions"));
  bus->put("key", "one");
  bus->erase("key");
  EXPECT_THAT(run({"history", "key"}),
              Prints("1\t" + hash_digits("one") + "\t3\tone\n2\terased\n"));
  EXPECT_THAT(run({"history", "key", "--json"}),
              Prints(R"({"key":"key","seq":1,"hash":")" + hash_digits("one") +
                     "\",\"size\":3,\"value\":\"one\"}\n"
                     R"({"key":"key","seq":2,"hash":"0000000000000000","size":0,"value":null,)"
                     "\"kind\":\"erased\"}\n"));
}

TEST_F(Versions, DiffNamesTheFieldsOfADescribedStruct) {
  Publisher<Arm> arm = bus->publisher<Arm>("arm");
  arm.publish({{'u', 'r'}, false, {{{1, 0}, {0.1F, 1}}}, 0, 1.5});
  arm.publish({{'k', 'u', 'k', 'a'},
               true,
               {{{1, 0}, {0.2F, -1}}},
               std::numeric_limits<std::uint64_t>::max(),
               std::numeric_limits<double>::infinity()});
  EXPECT_THAT(run({"diff", "arm", "1", "2"}), Prints("name: \"ur\" -> \"kuka\"\n"
                                                     "powered: false -> true\n"
                                                     "joints[1].angle: 0.1 -> 0.2\n"
                                                     "joints[1].turns: 1 -> -1\n"
                                                     "ticks: 0 -> 18446744073709551615\n"
                                                     "load: 1.5 -> \"Infinity\"\n"));
}

TEST_F(Versions, DiffShowsAPublishedNumberAsANumber) {
  Publisher<double> speed = bus->publisher<double>("speed");
  speed.publish(1);
  speed.publish(2.5);
  EXPECT_THAT(run({"diff", "speed", "1", "2"}), Prints("value: 1 -> 2.5\n"));
}

TEST_F(Versions, DiffNamesTheFieldsOfJson) {
  EXPECT_THAT(diff(R"({"a":{"b":[1,2]},"same":1,"was":null,"x y":"1"})",
                   R"({"same":1,"a":{"b":[1,3,{"c":4}]},"x y":"\u009b","new":true})"),
              Prints("a.b[1]: 2 -> 3\n"
                     "a.b[2]: (absent) -> {\"c\":4}\n"
                     "was: null -> (absent)\n"
                     "[\"x y\"]: \"1\" -> \"\\u009b\"\n"
                     "new: (absent) -> true\n"));
  EXPECT_THAT(diff(R"({"qty":1})", R"({"qty":2})", true),
              Prints(R"({"key":"key","from":3,"to":4,"field":"qty","old":1,"new":2})"s + '\n'));
}

TEST_F(Versions, DiffGivesByteRangesOtherwise) {
  EXPECT_THAT(
      diff("mode=auto", "mode=\xff", true),
      Prints(R"({"key":"key","from":1,"to":2,"base_offset":5,"removed":4,"target_offset":5,)"
             R"("inserted":1,"old":"auto","new":{"base64":"/w=="}})"s +
             '\n'));
  EXPECT_THAT(diff("the old arm", "the newer arm"), Prints("bytes 4..7 -> 4..9: old -> newer\n"));
  EXPECT_THAT(diff("[1,2]", "[1, 2]"), Prints("bytes 3..3 -> 3..4: \"\" -> \" \"\n"));
  EXPECT_THAT(diff("same", "same"), Prints(""));
}

TEST_F(Versions, DiffTreatsAbsurdlyDeepJsonAsBytes) {
  const auto nested = [](char digit) {
    return std::string(200'000, '[') + digit + std::string(200'000, ']');
  };
  EXPECT_THAT(diff(nested('1'), nested('2')),
              Prints("bytes 200000..200001 -> 200000..200001: 1 -> 2\n"));
}

}  // namespace
}  // namespace latchbus::test
