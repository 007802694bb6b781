// incr, commit, and get of several keys.
#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;

class SeveralKeys : public CommandLine {};

TEST_F(SeveralKeys, IncrAddsAndRefusesOverflow) {
  EXPECT_THAT(run({"incr", "count"}), Prints("1\n"));
  EXPECT_THAT(run({"incr", "count", "-5"}), Prints("-4\n"));
  EXPECT_THAT(run({"incr", "count", "+6", "--json"}), Prints("{\"key\":\"count\",\"value\":2}\n"));
  EXPECT_THAT(run({"incr", "count", "9223372036854775807"}), Exits(2, "overflow"));
  EXPECT_THAT(run({"incr", "count", "1.5"}), Exits(2, "whole number"));
  EXPECT_EQ(bus->get("count")->as<std::int64_t>(), 2);
}

TEST_F(SeveralKeys, GetPrintsALineForEachKeyAndNamesThoseThatAreAbsent) {
  bus->put("cash", "90");
  bus->add("count", 3);
  EXPECT_THAT(run({"get", "count", "cash"}), Prints("count\t1\t3\ncash\t1\t90\n"));
  const Outcome partly = run({"get", "cash", "none", "--json"});
  EXPECT_EQ(partly.status, 1);
  EXPECT_THAT(partly.out, HasSubstr("{\"key\":\"none\",\"seq\":0,"));
  EXPECT_THAT(partly.err, HasSubstr("'none' has no value"));
  EXPECT_THAT(run({"get", "cash", "count", "--seq", "1"}), Exits(2, "one key"));
}

TEST_F(SeveralKeys, CommitWritesAllOfItsLinesOrNone) {
  bus->put("cash", "100");
  bus->put("order", "buy");
  bus->add("count");
  const std::string lines = R"({"key":"cash","value":"90","if_seq":1}
{"key":"position","value":1.5,"type":"f64"}
{"key":"count","value":7}
{"key":"halt","if_seq":0}
{"key":"order","erase":true}
)";
  EXPECT_THAT(run({"commit"}, lines), Prints("cash\t2\nposition\t1\ncount\t2\norder\t2\n"));
  EXPECT_EQ(bus->get("position")->as<double>(), 1.5);
  EXPECT_EQ(bus->get("count")->as<std::int64_t>(), 7);
  EXPECT_THAT(run({"commit", write_file("again", lines)}),
              Exits(1, "line 1: 'cash' is at version 2, and if_seq asked for 1"));
  EXPECT_EQ(bus->get("count")->seq(), 2U);

  const std::string exported = run({"export"}).out;
  bus->erase("position");
  EXPECT_EQ(run({"commit", "-"}, exported).status, 0);
  EXPECT_EQ(bus->get("position")->as<double>(), 1.5);
}

TEST_F(SeveralKeys, AnUpdateSaysIfMoreOfItsTransactionFollows) {
  bus->transaction().put("a", "1").put("b", "2").commit();
  const std::string lines = run({"sub", "#", "--count", "2", "--json"}).out;
  EXPECT_THAT(lines, HasSubstr("\"ends_transaction\":false}\n{"));
  EXPECT_THAT(lines, testing::EndsWith("\"missed\":0}\n"));
}

TEST_F(SeveralKeys, CommitNamesABadLineAndChangesNothing) {
  bus->add("count");
  std::string too_many;
  for (std::size_t key = 0; key < kMaxTransactionKeys; ++key)
    too_many += R"({"key":")" + std::to_string(key) + "\",\"value\":1}\n";
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::string>>{
           {R"({"key":"b","value":"1","seq":4})", "line 2: this has a member \"seq\""},
           {R"({"key":"b"})", "does nothing"},
           {R"({"key":"b","value":null})", "\"erase\":true"},
           {R"({"key":"b","erase":false})", "only be true"},
           {R"({"key":"b","if_seq":-1})", "line 2"},
           {R"({"key":"b/#","value":1})", "line 2"},
           {R"({"key":"a","erase":true})", "line 1 already writes"},
           {R"({"key":"count","value":"many"})", "line 2"},
           {R"({"key":"b","value")", "line 2"},
           {too_many, "at most 1024 keys"}}) {
    EXPECT_THAT(run({"commit"}, "{\"key\":\"a\",\"value\":1}\n" + line), Exits(2, words));
  }
  EXPECT_THAT(run({"commit"}, ""), Exits(2, "empty"));
  EXPECT_FALSE(bus->get("a"));
}

}  // namespace
}  // namespace latchbus::test
