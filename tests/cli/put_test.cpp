// put with --type and --set, and the JSON of arrays, enumerations and times.
#include <atomic>
#include <thread>

#include "cli/program.hpp"
#include "common/schema_json.hpp"

namespace latchbus::test {
namespace {

using testing::HasSubstr;

enum class Mode : std::uint8_t { idle, moving };
enum class Side : char { buy = 'B', sell = 'S' };

struct Hinge {
  float angle;
  bool powered;
};

struct Crane {
  char names[3][8];
  std::int16_t grid[2][2];
  Mode mode;
  Side sides[2];
  std::chrono::milliseconds timeout;
  Hinge joints[1];
};

struct Partly {
  std::int32_t shown;
  std::int32_t hidden;
};
LATCHBUS_DESCRIBE(Partly, shown);

class Put : public CommandLine {
 protected:
  Put() { bus->publisher<Crane>("arm").publish(arm_); }

  [[nodiscard]] Outcome shown(const std::string& key) const {
    return run({"get", key}, "", Sink::terminal);
  }

  const Crane arm_{{"one", "two", "three"}, {{1, 2}, {3, 4}},        Mode::moving,
                   {Side::buy, Side::sell}, std::chrono::seconds(2), {{0.5, true}}};
  const std::string json_ =
      R"({"names":["one","two","three"],"grid":[[1,2],[3,4]],"mode":"moving",)"
      R"("sides":["buy","sell"],"timeout":2000,"joints":[{"angle":0.5,"powered":true}]})";
};

TEST_F(Put, TypeMakesANumberThatAProgramCanRead) {
  EXPECT_THAT(run({"put", "speed", "0.25", "--type", "f32"}), Prints("1\n"));
  EXPECT_EQ(bus->reader<float>("speed").read()->value, 0.25F);
  EXPECT_THAT(run({"put", "speed", "-.5"}), Prints("2\n"));  // The key has its type now.
  EXPECT_EQ(bus->get("speed")->as<float>(), -0.5F);
  EXPECT_THAT(run({"put", "enabled", "0", "--type", "bool"}), Prints("1\n"));
  EXPECT_FALSE(bus->get("enabled")->as<bool>());
  EXPECT_THAT(run({"put", "count", "--type", "i64", "--file", "-"}, "-7\n"), Prints("1\n"));
  EXPECT_EQ(bus->get("count")->as<std::int64_t>(), -7);
  EXPECT_EQ(bus->get("count")->as<long long>(), -7);
}

TEST_F(Put, TypeMayBeASchemaFile) {
  const std::string file = write_file("arm.json", tools::schema_to_json(schema_of<Crane>()));
  EXPECT_THAT(run({"put", "copy", json_, "--type", file}), Prints("1\n"));
  EXPECT_EQ(bus->get("copy")->type_tag(), bus->get("arm")->type_tag());
  EXPECT_EQ(bus->get("copy")->hash(), bus->get("arm")->hash());
}

TEST_F(Put, TypeThatDoesNotSuitChangesNothing) {
  EXPECT_THAT(run({"put", "new", "fast", "--type", "f32"}), Exits(2, "\"fast\" is not a number"));
  EXPECT_THAT(run({"put", "new", "1", "--type", "float32"}), Exits(2, "is no type"));
  EXPECT_THAT(run({"put", "new", "1", "--type", "u8", "--like", "arm"}), Exits(2, "not both"));
  EXPECT_THAT(run({"put", "arm", "1", "--type", "u8"}), Exits(2, "Crane"));
  EXPECT_FALSE(bus->get("new"));
  EXPECT_EQ(bus->get("arm")->seq(), 1);
}

TEST_F(Put, WhatGetShowsCanBePutBackWithNothingLost) {
  const Hash before = bus->get("arm")->hash();
  EXPECT_THAT(shown("arm"), Prints(json_ + '\n'));
  EXPECT_THAT(run({"put", "arm", json_}), Prints("2\n"));
  EXPECT_EQ(bus->get("arm")->hash(), before);
  const std::string plain =
      R"({"names":["one","two","three"],"grid":[1,2,3,4],"mode":1,"sides":["B","S"],)"
      R"("timeout":2000,"joints":{"angle":0.5,"powered":true}})";
  EXPECT_THAT(run({"put", "copy", plain, "--like", "arm"}), Prints("1\n"));
  EXPECT_EQ(bus->get("copy")->hash(), before);

  bus->publisher<Partly>("partly").publish({1, 2});
  EXPECT_THAT(run({"put", "partly", R"({"shown":5})"}), Prints("2\n"));
  EXPECT_THAT(bus->get("partly")->as<Partly>(), testing::FieldsAre(5, 2));
}

TEST_F(Put, SetChangesOnlyTheFieldsThatItNames) {
  EXPECT_THAT(run({"put", "arm", "--set", "names[1]=007", "--set", "mode=idle", "--set",
                   "grid[1]=[7,8]", "--set=joints[0].powered=off", "--set", "sides[0]=sell"}),
              Prints("2\n"));
  EXPECT_THAT(shown("arm"),
              Prints(R"({"names":["one","007","three"],"grid":[[1,2],[7,8]],"mode":"idle",)"
                     R"("sides":["sell","sell"],"timeout":2000,)"
                     R"("joints":[{"angle":0.5,"powered":false}]})"
                     "\n"));
  EXPECT_THAT(run({"put", "--set", "mode=9", "arm", "--if-seq", "2"}), Prints("3\n"));
  EXPECT_THAT(shown("arm"), Prints(HasSubstr(R"("mode":9,)")));
}

TEST_F(Put, SetThatFailsNamesTheCauseAndChangesNothing) {
  const auto set = [&](const std::string& assignment) {
    return run({"put", "arm", "--set", "timeout=1", "--set", assignment});
  };
  EXPECT_THAT(set("speed=1"), Exits(2, "no field \"speed\". It has names, grid"));
  EXPECT_THAT(set("names[3]=x"), Exits(2, "no field \"names[3]\""));
  EXPECT_THAT(set("names=x"), Exits(2, "names is written as JSON"));
  EXPECT_THAT(set("names[0]=far too long"), Exits(2, "the field holds 8"));
  EXPECT_THAT(set("mode=asleep"), Exits(2, "not one of idle, moving"));
  EXPECT_THAT(set("grid[0][0]=70000"), Exits(2, "grid[0][0]: "));
  EXPECT_THAT(set("mode"), Exits(2, "FIELD=VALUE"));
  EXPECT_THAT(run({"put", "arm", "1", "--set", "mode=0"}), Exits(2, "takes no VALUE"));
  EXPECT_THAT(run({"put", "arm", "--set", "mode=0", "--if-seq", "7"}), Exits(1, "at version 1"));
  EXPECT_THAT(run({"put", "absent", "--set", "mode=0"}), Exits(1, "has no value"));
  EXPECT_EQ(bus->get("arm")->seq(), 1);
}

TEST_F(Put, SetChangesAMemberOfJsonText) {
  bus->put("config", R"({"id":"7","gains":{"p":1.50,"list":[1,2]},"big":18446744073709551617})");
  EXPECT_THAT(run({"put", "config", "--set", "id=8", "--set", "gains.list[1]=true", "--set",
                   "gains.name=soft"}),
              Prints("2\n"));
  EXPECT_EQ(text_of(bus->get("config")),
            R"({"id":"8","gains":{"p":1.50,"list":[1,true],"name":"soft"},)"
            R"("big":18446744073709551617})");
  EXPECT_THAT(run({"put", "config", "--set", "limits.top=1"}), Exits(2, "\"limits.top\""));
  bus->put("text", "auto");
  EXPECT_THAT(run({"put", "text", "--set", "a=1"}), Exits(2, "a typed value or a JSON object"));
}

TEST_F(Put, SetUndoesNoChangeOfAnotherWriter) {
  struct Counts {
    std::uint64_t theirs, ours;
  };
  bus->publisher<Counts>("counts").publish({});
  std::atomic<std::uint64_t> added = 0;
  std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Value last = *bus->get("counts");
      auto counts = last.as<Counts>();
      ++counts.theirs;
      const auto bytes = std::as_bytes(std::span(&counts, 1));
      if (bus->put_as_if("counts", schema_of<Counts>(), bytes, last.seq())) ++added;
      std::this_thread::sleep_for(std::chrono::microseconds(20));  // Sets the rate of writes.
    }
  });
  for (std::uint64_t number = 1; number <= 20; ++number) {
    ASSERT_EQ(run({"put", "counts", "--set", "ours=" + std::to_string(number)}).status, 0);
  }
  other = {};
  EXPECT_THAT(bus->get("counts")->as<Counts>(), testing::FieldsAre(added.load(), 20));
}

}  // namespace
}  // namespace latchbus::test
