// What sub and top print of a large value, and sub's columns.
#include <array>
#include <chrono>
#include <limits>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::SizeIs;

struct Picture {
  std::uint32_t width;
  std::uint8_t pixels[72][128][3];
  std::array<float, 3> at;
  char note[2000];
  std::uint32_t frame;
};

struct Joint {
  double angle;
  std::array<float, 2> force;
  char name[16];
  std::int64_t time;
};

class Summaries : public CommandLine {
 protected:
  Summaries() {
    auto publisher = bus->publisher<Picture>("picture");
    auto picture = publisher.loan();
    *picture = {.width = 128, .pixels = {{{12, 13, 14}}}, .at = {1, 2, 3}, .note = "", .frame = 7};
    std::string(1500, 'n').copy(picture->note, 1500);
    publisher.publish(std::move(picture));
  }

  const std::string summary_ = R"({"width":128,"pixels":[72x128x3: 12,13,14,0,0,0,0,...],)"
                               R"("at":[1,2,3],"note":")" +
                               std::string(60, 'n') + R"(...","frame":7})";
};

TEST_F(Summaries, OnATerminalSubShowsEveryFieldOfALargeValueOnAShortLine) {
  EXPECT_THAT(
      run({"sub", "picture", "--count", "1"}, "", Sink::terminal),
      Prints(AllOf(HasSubstr("picture\t1\tcreated\t" + summary_ + " (29"), EndsWith(" KiB)\n"))));
}

TEST_F(Summaries, TopShowsTheSame) {
  EXPECT_THAT(run({"top", "--once", "--interval", "0.01"}), Prints(HasSubstr(summary_)));
}

TEST_F(Summaries, APipeAndJsonGetTheWholeValue) {
  const auto is_whole = Prints(SizeIs(testing::Gt(2 * sizeof Picture::pixels)));
  EXPECT_THAT(run({"sub", "picture", "--count", "1"}), is_whole);
  EXPECT_THAT(run({"sub", "picture", "--count", "1", "--json"}, "", Sink::terminal), is_whole);
}

TEST_F(Summaries, LongTextAndBytesAreCutButShortOnesAreNot) {
  const auto shown = [&](const std::string& value) {
    bus->put("plain", value);
    return run({"sub", "plain", "--count", "1"}, "", Sink::terminal);
  };
  EXPECT_THAT(shown(std::string(1024, 'x')), Prints(EndsWith(std::string(1024, 'x') + '\n')));
  EXPECT_THAT(shown(std::string(kMiB, 'x')),
              Prints(MatchesRegex("plain\t2\tcreated\tx{100}\\.\\.\\. \\(1(.0)? MiB\\)\n")));
  EXPECT_THAT(shown(std::string(kMiB, '\xff')),
              Prints(MatchesRegex("plain\t3\tcreated\t<hex f{32}\\.\\.\\.> \\(1(.0)? MiB\\)\n")));
}

TEST_F(Summaries, AnArrayAndATensorShowTheirShapeAndGiveColumns) {
  struct Sweep {
    std::uint32_t frame;
  };
  Array<float, Sweep> scan(100'000);
  scan.header().frame = 7;
  scan.items()[1] = 2.5F;
  bus->publisher<Array<float, Sweep>>("scan").publish(scan);
  EXPECT_THAT(run({"sub", "scan", "--count", "1"}, "", Sink::terminal),
              Prints(HasSubstr(R"({"header":{"frame":7},"items":[100000: 0,2.5,0,)")));
  EXPECT_THAT(run({"sub", "scan", "--fields", "frame,header.frame,count,items[1]", "--count", "1"}),
              Prints(EndsWith("\t7\t7\t100000\t2.5\n")));
  EXPECT_THAT(run({"sub", "scan", "--fields", "fame"}),
              Exits(2, "among header, items, count, frame"));

  const std::string image =
      R"({"dtype":"uint8","shape":[30,40,3],"data":{"base64":")" + std::string(4800, 'A') + "\"}}";
  ASSERT_THAT(run({"put", "image", image, "--type", "tensor"}), Prints("1\n"));
  EXPECT_THAT(run({"sub", "image", "--count", "1"}, "", Sink::terminal),
              Prints(HasSubstr(R"({"dtype":"uint8","shape":[30,40,3],"data":[30x40x3: 0,0,)")));
  EXPECT_THAT(run({"sub", "image", "--fields", "shape[1],data[29][39]", "--count", "1"}),
              Prints(EndsWith("\t40\t[0,0,0]\n")));
}

class Columns : public CommandLine {
 protected:
  Columns() { joint_.publish({0.5, {1, -2}, "wrist", -3}); }

  /// A row of a table, without its time.
  static std::string next_row(Program& sub) {
    const std::string row = sub.read_line();
    return row.substr(row.find(',') + 1);
  }

  Publisher<Joint> joint_ = bus->publisher<Joint>("arm/joint");
};

TEST_F(Columns, CsvHasAHeaderAndARowForEachUpdate) {
  Program sub = start({"sub", "arm/joint", "--fields", "force[1], angle,time,force", "--csv"});
  EXPECT_EQ(sub.read_line(), "time,key,seq,force[1],angle,.time,force");
  EXPECT_EQ(next_row(sub), R"(arm/joint,1,-2,0.5,-3,"[1,-2]")");
  joint_.publish({-std::numeric_limits<double>::infinity(), {}, "", 0});
  EXPECT_EQ(next_row(sub), R"(arm/joint,2,0,-Infinity,0,"[0,0]")");
  bus->erase("arm/joint");
  EXPECT_EQ(next_row(sub), "arm/joint,3,,,,");
}

TEST_F(Columns, TheTimeIsWhenTheValueWasPublished) {
  const auto now = [] {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
  };
  const double before = now();
  bus->put("n", "1");
  const double after = now();
  Program sub = start({"sub", "n", "--fields", "value", "--csv"});
  sub.read_line();
  const std::string row = sub.read_line();
  EXPECT_THAT(row, MatchesRegex("[0-9]+\\.[0-9]{6},n,1,1"));
  // A loaded machine may part the program's readings of the two clocks.
  EXPECT_THAT(std::stod(row), AllOf(testing::Gt(before - 5), testing::Lt(after + 5)));
}

TEST_F(Columns, WithoutFieldsCsvHasAColumnForEachLeafOfTheFirstValue) {
  Program sub = start({"sub", "arm/joint", "--csv"});
  EXPECT_EQ(sub.read_line(), "time,key,seq,angle,force[0],force[1],name,.time");
  EXPECT_EQ(next_row(sub), "arm/joint,1,0.5,1,-2,wrist,-3");
  bus->publisher<float>("speed").publish(0.25F);
  EXPECT_THAT(run({"sub", "speed", "--csv", "--count", "1"}),
              Prints(MatchesRegex("time,key,seq,value\n[0-9.]+,speed,1,0.25\n")));
  bus->publisher<std::array<int, 2000>>("many").publish({});
  EXPECT_THAT(run({"sub", "many", "--csv"}), Exits(2, "Choose some with --fields"));
}

TEST_F(Columns, FieldsAloneKeepTheUsualLineOrObject) {
  EXPECT_THAT(run({"sub", "#", "--fields", "name,angle", "--count", "1"}),
              Prints("arm/joint\t1\tcreated\t\"wrist\"\t0.5\n"));
  EXPECT_THAT(run({"sub", "#", "--fields", "name,force[0]", "--json", "--count", "1"}),
              Prints(R"({"key":"arm/joint","seq":1,"kind":"created","missed":0,)"
                     R"("value":{"name":"wrist","force[0]":1}})"
                     "\n"));
}

TEST_F(Columns, JsonTextHasFieldsAndItsTextStaysText) {
  bus->put("=q",
           R"( {"a.b": 1, "a": {"c": [0, {"d": "=1+1"}]}, "e": "x,\"y\"\u001b", "f": null} )");
  const Words words{"sub", "=q", "--fields", "a.b,a.c[1].d,e,f", "--csv", "--count", "1"};
  EXPECT_THAT(run(words), Prints(EndsWith(",'=q,1,1,'=1+1,\"x,\"\"y\"\"\x1b\",\n")));
  EXPECT_THAT(run(words, "", Sink::terminal), Prints(EndsWith("\\u001b\",\n")));
}

TEST_F(Columns, AMisspeltFieldIsNamed) {
  const std::string fault = R"('arm/joint' has no field "angel" among angle, force, name, time)";
  EXPECT_THAT(run({"sub", "arm/joint", "--fields", "angel"}), Exits(2, fault));
  // Another key under the pattern may have it.
  bus->put("arm/other", "{}");
  const Outcome wide = run({"sub", "arm/#", "--fields", "angel", "--count", "2"});
  EXPECT_THAT(wide,
              FieldsAre(0, HasSubstr("arm/joint\t1\tcreated\t\n"), HasSubstr("has no field")));
  EXPECT_EQ(std::ranges::count(wide.err, '\n'), 1);
}

TEST_F(Columns, OptionsThatContradictAreRefused) {
  EXPECT_THAT(run({"sub", "#", "--csv", "--json"}), Exits(2, "--csv or --json"));
  EXPECT_THAT(run({"sub", "#", "--fields", "a", "--keys-only"}), Exits(2, "excludes"));
}

}  // namespace
}  // namespace latchbus::test
