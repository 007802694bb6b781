// Encoded values at the command line, which has none of their generated code.
#include "cli/program.hpp"
#include "encodings/types.hpp"

namespace latchbus::test {
namespace {

using robot::Goal;
using testing::AllOf;
using testing::EndsWith;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;

class EncodedCommands : public CommandLine {
 protected:
  EncodedCommands() {
    bus->configure("#", {.history = 4});
    bus->publisher<Goal>("goal").publish(goal_at(1.5));
    bus->publisher<ScanBuffer>("scan").publish(scan_of(7));
  }

  const std::string goal_ = R"({"target":{"x":1.5,"y":0},"max_speed":0,"label":"dock"})";
  const std::string scan_ =
      R"({"frame":7,"range":30,"quality":"good","flags":"dusty","pixels":[9,9,9],"event_type":"NONE"})";
};

TEST_F(EncodedCommands, AreShownAsJsonButPipedAsBytes) {
  for (const auto& [key, json] : {std::pair("goal", goal_), std::pair("scan", scan_)}) {
    EXPECT_THAT(run({"get", key}, "", Sink::terminal), Prints(json + '\n'));
    EXPECT_THAT(run({"get", key}), Prints(bus->get(key)->text()));
    EXPECT_THAT(run({"get", key, "--json"}), Prints(HasSubstr("\"value\":" + json + ",\"type\":")));
    for (const Words& words : {Words{"ls", key}, {"history", key}, {"sub", key, "--count", "1"}}) {
      EXPECT_THAT(run(words), Prints(EndsWith('\t' + json + '\n'))) << words.front();
    }
  }
}

TEST_F(EncodedCommands, PutWritesThemFromJsonAndDiffNamesTheFields) {
  EXPECT_THAT(run({"put", "goal", R"({"target":{"x":1.5},"maxSpeed":2})"}), Prints("2\n"));
  EXPECT_EQ(bus->get("goal")->as<Goal>().max_speed(), 2);
  EXPECT_THAT(run({"diff", "goal", "1", "2"}),
              Prints("label: \"dock\" -> \"\"\nmax_speed: 0 -> 2\n"));
  EXPECT_THAT(run({"put", "scan", R"({"frame":7,"pixels":[9,8,9]})"}), Prints("2\n"));
  EXPECT_EQ(bus->get("scan")->view<ScanBuffer>()->pixels()->Get(1), 8);
  EXPECT_THAT(run({"diff", "scan", "1", "2"}), Prints("pixels[1]: 9 -> 8\n"));

  EXPECT_THAT(run({"put", "goal", R"({"reason":"wall"})"}), Exits(2, R"(no field "reason")"));
  EXPECT_THAT(run({"put", "goal", "--raw", "\xff"}), Exits(2, "not a well-formed robot.Goal"));
  EXPECT_THAT(run({"put", "goal", "--raw", "\x1a\x02up"}), Prints("3\n"));
}

TEST_F(EncodedCommands, SetChangesOneFieldAndKeepsWhatTheDescriptorDoesNotExplain) {
  const std::string unknown = "\x48\x07";
  bus->put_as("goal", type_of<Goal>(), as_bytes("\x1a\x02up" + unknown));
  EXPECT_THAT(run({"put", "goal", "--set", "target.y=2", "--set", "label=12"}), Prints("3\n"));
  EXPECT_EQ(bus->get("goal")->as<Goal>().target().y(), 2);
  EXPECT_THAT(bus->get("goal")->text(), EndsWith("12" + unknown));
  EXPECT_THAT(run({"put", "goal", "--set", "target.z=2"}), Exits(2, R"(no field "z" among x, y)"));
  EXPECT_THAT(run({"put", "goal", "{}"}), Prints("4\n"));
  EXPECT_EQ(bus->get("goal")->size(), 0);

  EXPECT_THAT(run({"put", "scan", "--set", "quality=poor", "--set", "pixels[2]=1"}), Prints("2\n"));
  EXPECT_THAT(run({"diff", "scan", "1", "2"}),
              Prints("pixels[2]: 9 -> 1\nquality: \"good\" -> \"poor\"\n"));
}

TEST_F(EncodedCommands, SetTakesABareWordAsItsFieldsType) {
  bus->publisher<robot::Everything>("all").publish({});
  EXPECT_THAT(run({"put", "all", "--set", "on=on", "--set", "maybe=1", "--set", "stop.reason=1"}),
              Prints("2\n"));
  const auto all = bus->get("all")->as<robot::Everything>();
  EXPECT_THAT(std::tuple(all.on(), all.maybe(), all.stop().reason()), FieldsAre(true, 1, "1"));
  EXPECT_THAT(run({"put", "all", "--set", "small=on"}), Exits(2, "not a whole number"));
  EXPECT_THAT(run({"put", "scan", "--set", "sensor=12"}), Prints("2\n"));
  EXPECT_EQ(bus->get("scan")->view<ScanBuffer>()->sensor()->str(), "12");
}

TEST_F(EncodedCommands, ATypeComesFromASourceFileOrADescriptor) {
  const std::string set = write_file("robot.desc", type_of<Goal>().encoding.descriptor);
  const std::string bfbs = write_file("lidar.bfbs", type_of<ScanBuffer>().encoding.descriptor);
  const std::string marked = write_file(
      "ONE.PROTO",
      "\xEF\xBB\xBFsyntax = \"proto3\";\r\npackage robot;\r\nmessage Goal { string label = 3; }");
  int number = 0;
  const auto put = [&](const std::string& type, const std::string& json) {
    const std::string key = std::to_string(++number);
    EXPECT_THAT(run({"put", key, json, "--type", type}), Prints("1\n")) << type;
    return bus->get(key).value();
  };
  for (const std::string& type : Words{SCHEMAS "/robot.proto:Goal", set + ":robot.Goal", marked}) {
    EXPECT_EQ(put(type, R"({"label":"up"})").as<Goal>().label(), "up");
  }
  for (const std::string& type : Words{SCHEMAS "/lidar.fbs", bfbs, bfbs + ":Scan"}) {
    EXPECT_EQ(put(type, R"({"frame":4})").as<ScanBuffer>()->frame(), 4);
  }
  EXPECT_EQ(put(bfbs + ":lidar.Halt", R"({"reason":"r"})").as<HaltBuffer>()->reason()->str(), "r");

  const auto put_as = [&](const std::string& type) {
    return run({"put", "goal", "{}", "--type", type});
  };
  EXPECT_THAT(put_as(set + ":Stop"), Exits(2, "robot.Stop"));
  EXPECT_THAT(put_as(set), Exits(2, "It has robot.Point, robot.Goal"));
  EXPECT_THAT(put_as(set + ":Gaol"), Exits(2, "no message"));
  EXPECT_THAT(put_as(write_file("bad.proto", "\nmessage {")), Exits(2, "bad.proto, line 2"));
  EXPECT_THAT(put_as(write_file("lone.proto", "import \"gone.proto\";")), Exits(2, "gone.proto"));
  EXPECT_THAT(put_as(write_file("cr.proto", "// a\rmessage M {}")), Exits(2, "CR alone"));
  EXPECT_THAT(put_as(write_file("bad.fbs", "table T { a: nothing; }")), Exits(2, "nothing"));
  EXPECT_THAT(put_as(write_file("wide.fbs", std::string("\xff\xfet\0", 4))), Exits(2, "UTF-8"));
}

TEST_F(EncodedCommands, AMalformedValueOrDescriptorIsAnErrorThatStopsNoListing) {
  bus->put_as("goal", type_of<Goal>(), as_bytes("\xff"));
  bus->put_as("odd", encoded_schema("Odd", {"flatbuffer", "flatbuffer", "junk"}), as_bytes("ab"));
  const std::string fault = "the value is not a well-formed robot.Goal";
  EXPECT_THAT(run({"get", "goal"}, "", Sink::terminal), Exits(2, fault));
  EXPECT_THAT(run({"get", "odd", "--json"}), Exits(2, "the descriptor of Odd is malformed"));
  EXPECT_THAT(run({"get", "goal"}), Prints("\xff"));
  EXPECT_THAT(run({"ls"}), Prints(AllOf(HasSubstr("<1 B: ff> (" + fault + ')'), HasSubstr(scan_))));
  EXPECT_THAT(
      run({"sub", "goal", "--json", "--count", "1"}),
      Prints(HasSubstr(R"("value":{"base64":"/w=="},"type":"robot.Goal","error":")" + fault)));
  EXPECT_THAT(run({"sub", "goal", "--fields", "label", "--count", "1"}),
              FieldsAre(0, "goal\t2\tcreated\t\n", HasSubstr(fault)));
  EXPECT_THAT(run({"diff", "goal", "1", "2"}), Prints(StartsWith("bytes ")));
  EXPECT_THAT(run({"put", "goal", "--set", "label=x"}), Exits(2, fault));
  EXPECT_THAT(run({"put", "goal", "{}"}), Prints("3\n"));
}

TEST_F(EncodedCommands, AnExportRestoresEveryByteAndType) {
  bus->publisher<robot::Everything>("all").publish(everything());
  bus->publisher<ScanBuffer>("full").publish(full_scan());
  bus->publisher<ScanBuffer>("large").publish(scan_of(1, 100'000));
  bus->publisher<Goal>("empty").publish({});
  bus->put_as("newer", type_of<Goal>(), as_bytes("\x48\x07"));
  bus->put_as("malformed", type_of<ScanBuffer>(), as_bytes("\xff"));
  bus->put_as("json", encoded_schema("Note", {"json"}), as_bytes("{ \"a\": 1 }"));
  bus->put_as("cdr", encoded_schema("Imu", {"cdr", "ros2msg", "float64 x"}), as_bytes("\x01"));
  for (const std::string format : {"jsonl", "csv"}) {
    const Outcome exported = run({"export", "--format", format});
    EXPECT_THAT(run({"--bus", format, "import", "-"}, exported.out), Prints("10\n"));
    const Bus copy = Bus::open(format, bus.options());
    for (const Value& value : bus->list()) {
      EXPECT_TRUE(copy.get(value.key())->text() == value.text()) << value.key();
      EXPECT_EQ(copy.get(value.key())->type_tag(), value.type_tag()) << value.key();
    }
  }
}

TEST_F(EncodedCommands, AnEditOfAnExportTakesEffect) {
  std::string line = run({"export", "scan"}).out;
  line.replace(line.find(R"("frame":7)"), 9, R"("frame":8)");
  EXPECT_THAT(run({"import", "-"}, line), Prints("1\n"));
  EXPECT_EQ(bus->get("scan")->view<ScanBuffer>()->frame(), 8);
}

TEST_F(EncodedCommands, SubSummarisesThemAndGivesTheirFieldsAsColumns) {
  robot::Everything all;
  all.set_blob(std::string(kMiB, 'b'));
  all.mutable_ranges()->Resize(100'000, 0.5F);
  all.mutable_goal()->set_label("last");
  bus->publisher<robot::Everything>("all").publish(all);
  bus->publisher<ScanBuffer>("scan").publish(scan_of(8, kMiB));
  EXPECT_THAT(
      run({"sub", "all", "--count", "1"}, "", Sink::terminal),
      Prints(AllOf(HasSubstr(R"(MiB: 6262626262626262...>,"points":[],"ranges":[100000: 0.5,)"),
                   HasSubstr(R"("label":"last"}} (1.4 MiB))"))));
  EXPECT_THAT(
      run({"sub", "scan", "--count", "1"}, "", Sink::terminal),
      Prints(HasSubstr(R"("pixels":[1048576: 9,9,9,9,9,9,9,9,9,...],"event_type":"NONE"})")));

  EXPECT_THAT(run({"sub", "goal", "--fields", "target.x,max_speed", "--csv", "--count", "1"}),
              Prints(EndsWith(",goal,1,1.5,0\n")));
  EXPECT_THAT(run({"sub", "scan", "--fields", "frame,sensor,quality", "--csv", "--count", "1"}),
              FieldsAre(0, EndsWith(",scan,2,8,,good\n"), HasSubstr(R"(no field "sensor")")));
  EXPECT_THAT(run({"sub", "goal", "--fields", "speed"}),
              Exits(2, "among target, max_speed, label"));
}

TEST_F(EncodedCommands, CallTakesJsonAndShowsTheReply) {
  auto server = bus->server<Goal, ScanBuffer>("look");
  Program call = start({"call", "look", R"({"max_speed":7})", "--timeout", "60"});
  auto request = server.next(kLongWait).value();
  request.reply(scan_of(static_cast<std::uint64_t>(request.value().max_speed())));
  EXPECT_THAT(call.finish(), Prints(scan_ + '\n'));
}

TEST_F(EncodedCommands, AStreamIsShownAndReplayedWithItsTypes) {
  ASSERT_THAT(run({"init", "--store-dir", bus.options().directory / "store"}), Prints(testing::_));
  ASSERT_THAT(run({"stream", "create", "goals", "goal"}), Prints(testing::_));
  bus->publisher<Goal>("goal").publish(goal_at(1.5));
  EXPECT_THAT(run({"stream", "read", "goals"}), Prints(EndsWith('\t' + goal_ + '\n')));
  EXPECT_EQ(run({"stream", "replay", "goals", "--flat-out", "--prefix", "again/"}).status, 0);
  EXPECT_EQ(bus->get("again/goal")->as<Goal>().label(), "dock");
}

}  // namespace
}  // namespace latchbus::test
