// import and export.
#include <sys/stat.h>

#include <fstream>
#include <limits>

#include "cli/import_fixture.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Pair;

TEST_F(Import, RestoresAnExportExactly) {
  bus->put("odd \"key\"\n\x1b\uFEFF", "two\r\nlines\u2028");
  bus->put("empty", "");
  bus->put("binary", patterned(100'000, 1));
  bus->put("looks/binary", R"({"base64":"AP8="})");
  bus->publisher<Reading>("plain").publish({"mV", -0.0, 0});
  bus->publisher<Reading>("hidden").publish(
      {{'V', 0, 'x'}, -std::numeric_limits<double>::quiet_NaN(), 7});
  bus->publisher<Opaque>("opaque").publish({5});
  bus->publisher<std::uint64_t>("count").publish(~std::uint64_t{0});

  const std::string exported = run({"export"}).out;
  EXPECT_THAT(import(exported, {"--bus", "copy"}), Prints("8\n"));
  const Bus copy = Bus::open("copy", bus.options());
  for (const Value& value : bus->list()) {
    const std::optional<Value> restored = copy.get(value.key());
    ASSERT_TRUE(restored) << value.key();
    EXPECT_EQ(restored->text(), value.text()) << value.key();
    EXPECT_EQ(copy.schema(*restored), bus->schema(value)) << value.key();
  }
  EXPECT_THAT(run({"export", "--bus", "copy"}), Prints(exported));
  EXPECT_THAT(run({"export", "empty"}), Prints("{\"key\":\"empty\",\"value\":\"\"}\n"));
  EXPECT_THAT(run({"export", "plain"}), Prints(testing::Not(HasSubstr("\"bytes\""))));
}

TEST_F(Import, CanLeaveOutWhatAStreamHasAlready) {
  ASSERT_THAT(run({"init", "--store-dir", bus.options().directory / "store"}), Prints(""));
  const Stream orders = bus->stream("orders", {.pattern = "orders/#"});
  bus->put("orders/1", "tea");
  bus->put("mode", "auto");
  const std::string exported = run({"export"}).out;

  EXPECT_THAT(import(exported, {"--skip-streamed"}), Prints("1\n"));
  EXPECT_EQ(bus->get("mode")->seq(), 2);
  EXPECT_EQ(orders.info().last, 1);
  EXPECT_THAT(import(exported, {}), Prints("2\n"));
  EXPECT_EQ(orders.info().last, 2);
}

TEST_F(Import, AFieldEditedInAnExportWinsOverItsExactBytes) {
  bus->publisher<Reading>("r").publish({"mV", 1.5, 7});
  EXPECT_THAT(import(replaced(run({"export"}).out, "1.5", "2.5"), {}), Prints("1\n"));
  EXPECT_THAT(bus->get("r")->as<Reading>(), FieldsAre(testing::StrEq("mV"), 2.5, 7));
}

TEST_F(Import, TakesWhatSubPrintsErasesIncluded) {
  Program sub = start({"sub", "#", "--json", "--count", "3"});
  bus->put("gone", "1");
  std::string lines = sub.read_line() + '\n';
  bus->erase("gone");
  bus->put("kept", "2");
  lines += sub.finish().out;
  take_all();
  EXPECT_THAT(import(lines, {}), Prints("3\n"));
  EXPECT_THAT(take_all(), ElementsAre(Pair("kept", "2")));
}

TEST_F(Import, JsonRecordsKeepTheirOrderAndDigits) {
  EXPECT_THAT(
      import("\uFEFF{\"Symbol\": \"A\", \"at\": {\"desk\": 7}, \"n\": 9007199254740993.10}\r\n\r\n",
             {"--key", "{{x}}/{at.desk}/{symbol}", "--json"}),
      Prints("{\"records\":1}\n"));
  EXPECT_THAT(
      take_all(),
      ElementsAre(Pair("{x}/7/A", R"({"Symbol":"A","at":{"desk":7},"n":9007199254740993.10})")));
}

TEST_F(Import, JsonGivesTheSameHoweverItIsLaidOut) {
  const std::string first = R"({"symbol":"A","v":[1.50,"],{\"\\"]})";
  // Longer than one read, with a character across each boundary.
  const std::string second =
      R"({"symbol":"B","v":")" + replaced(std::string(99'999, 'x'), "x", "€") + "\"}";
  const std::string indented = replaced(first, ":", ":\r\n\t");
  const Words forms{'[' + first + ',' + second + ']',
                    "\n[\r\n " + indented + ",\r\n " + second + "\r\n]\r\n",
                    "\uFEFF[ " + first + "]\n[]\n[" + second + "]", indented + '\n' + second};
  for (const std::string& form : forms) {
    SCOPED_TRACE(form.substr(0, 80));
    EXPECT_THAT(import(form), Prints("2\n"));
    EXPECT_THAT(take_all(), ElementsAre(Pair("t/A", first), Pair("t/B", second)));
    EXPECT_THAT(pipe(form), Prints("2\n"));
    EXPECT_THAT(take_all(), ElementsAre(Pair("t/A", first), Pair("t/B", second)));
  }
  EXPECT_THAT(import(R"([{"key":"k","value":"v"}])", {}), Prints("1\n"));
  EXPECT_THAT(import("[]"), FieldsAre(0, "0\n", HasSubstr("no records")));
  EXPECT_THAT(import("[id],symbol\n1,A\n"), Prints("1\n"));
}

TEST_F(Import, KeysAndNamesFollowTheOptions) {
  EXPECT_THAT(import(",Key,bidPrice\n0,a/b,1\n", {"--keep-case"}), Prints("1\n"));
  EXPECT_THAT(import("pair:v\nBTC/USD:2\n", {"--key", "t/{pair...}", "--delimiter", ":"}),
              Prints("1\n"));
  EXPECT_THAT(import("Title\nx,y\n1,2\n3,4\n", {"--key", "last"}), FieldsAre(0, "2\n", testing::_));
  EXPECT_THAT(import("key\nunwritten\n", {"--dry-run"}), Prints("1\n"));
  EXPECT_THAT(take_all(), ElementsAre(Pair("a/b", R"({"column1":0,"Key":"a/b","bidPrice":1})"),
                                      Pair("last", R"({"x":3,"y":4})"),
                                      Pair("t/BTC/USD", R"({"pair":"BTC/USD","v":2})")));
}

TEST_F(Import, ABadFileNamesTheLineAndTheCauseAndImportsNothing) {
  const std::string table = "symbol,v\nA,1\n";
  const std::string record = "{\"symbol\":\"A\"}\n";
  const std::vector<std::pair<std::string, std::string>> faults{
      {table + "B\n", "line 3: the row has 1 cell, and the header on line 1 has 2"},
      {table + "B,1,5\n", "line 3: the row has 3 cells"},
      {table + "B,\"open\nC,2\n", "line 3: a quote opens here and is never closed"},
      {table + "B,\"a\"b\n", "line 3: the quoted cell in column 2 has text after"},
      {table + ",2\n", "line 3: the key needs \"symbol\", which is empty"},
      {table + "B/C,2\n", "line 3: \"B/C\" would add a level"},
      {table + "B#,2\n", "line 3: "},
      {table + "B,caf\xE9\n", "line 3: this is not UTF-8"},
      {table + "B,\0\n"s, "line 3: this is not UTF-8 or UTF-16 text: it has a NUL"},
      {table + "B,\"1,250\"\n", "line 3: \"1,250\" could be 1250 or 1.250"},
      {"symbol;v\nA;1,5\nB;2.5\n", "line 3: \"2.5\" needs a decimal point, and \"1,5\" on line 2"},
      {"name,v\nA,1\n",
       R"(line 1: the key needs a column "symbol", and the header has ["name","v"])"},
      {"symbol,v,V\nA,1,2\n", "line 1: two columns are called \"v\""},
      {"symbol,a;symbol\nA,1;2\n", "line 1: the delimiter could be \",\" or \";\""},
      {"1,2\n3,4\n", "line 1: "},
      {record + "{\"symbol\":\"B\"\n", "line 2: bad JSON at column 14"},
      {record + "{\"other\":1}\n", "line 2: the key needs \"symbol\", which is missing"},
      {record + "{\"symbol\":[1]}\n", "line 2: the key needs \"symbol\", which is [1]"},
      {record + R"({"x":NaN})", "line 2: bad JSON at column 6: JSON has no NaN"},
      {record + R"({"x":-Infinity})", "JSON has no NaN or Infinity"},
      {record + "// note\n", "line 2: bad JSON at column 1: JSON has no comments"},
      {record + "7\n", "line 2: 7 is not an object"},
      {record + "{\"symbol\":\"B\"\n" + record,
       "line 3: bad JSON at column 1: unexpected '{'; expected '}', in the record that starts on "
       "line 2"},
      {record + "{\"symbol\":\"B\n" + record, "line 2: bad JSON at the line's end"},
      {"[" + record, "line 1: an array opens here and is never closed"},
      {"[" + record + record + "]", "line 2: bad JSON at column 1: expected ',' or ']'"},
      {"[" + record + ",]", "line 2: bad JSON at column 2"},
      {R"([{"symbol":"A"},{}])", "line 1: element 2 of the array: the key needs"},
      {"symbol;v;w\nA;0,5;1.250\n", "line 2: \"1.250\" could be 1.250 or 1250"},
      {"symbol,v,w\nA,\"2,2\",\"1,250\"\n", "line 2: \"1,250\" could be 1250 or 1.250"}};
  for (const auto& [text, message] : faults) {
    EXPECT_THAT(import(text, {"--key", "t/{symbol}", "--bus", "other"}),
                AllOf(Exits(2, message), Exits(2, "Nothing was imported")));
  }
  const std::string line = "{\"key\":\"a\",\"value\":\"1\"}\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {record, "name their keys, as in --key"},
           {R"({"key":"b","value":1,"price":2})", "a member \"price\""},
           {R"({"key":"","value":1})", "its \"key\" is empty"},
           {R"({"key":"b","value":null})", "the value is null"},
           {R"({"key":"b","value":{"base64":"*"}})", "is not base64"},
           {R"({"key":"b","value":1,"type":"int"})", "needs its \"schema\""},
           {R"({"key":"$b","value":1})", "line 2: "}}) {
    EXPECT_THAT(import(line + text, {"--bus", "other"}), Exits(2, message));
  }
  EXPECT_THAT(run({"buses"}), Prints("test\n"));
}

TEST_F(Import, AKeyOfAnotherTypeIsFoundBeforeAnythingIsWritten) {
  bus->publisher<double>("t/B").publish(1);
  EXPECT_THAT(import("symbol\nA\nB\n"), Exits(2, "line 3: 't/B' holds double, and this is bytes"));
  EXPECT_FALSE(bus->get("t/A"));
}

TEST_F(Import, AFileIsCheckedAgainstItsOwnEarlierLines) {
  bus->publisher<double>("k").publish(1);
  const std::string typed = run({"export"}).out;
  const std::string untyped = "{\"key\":\"k\",\"value\":\"text\"}\n";
  const std::string erase = "{\"key\":\"k\",\"value\":null,\"kind\":\"erased\"}\n";
  EXPECT_THAT(import(typed + untyped, {"--bus", "other"}),
              AllOf(Exits(2, "line 2: 'k' holds double"), Exits(2, "Nothing was imported")));
  EXPECT_THAT(import(erase + untyped, {}), Prints("2\n"));
  EXPECT_EQ(text_of(bus->get("k")), "text");
}

TEST_F(Import, AFileThatCannotFitImportsNothingAndOneThatJustFitsIsNotRefused) {
  // The second has more keys than are followed one by one.
  for (const auto& [capacity, value_size] :
       {std::pair<std::size_t, std::size_t>{4, 1000}, {12, 1}}) {
    const auto file = [size = value_size](std::size_t keys) {
      std::string text;
      for (std::size_t key = 0; key < keys; ++key) {
        text += R"({"key":")" + std::to_string(key) + R"(","value":")" + std::string(size, 'x');
        text += "\"}\n";
      }
      return text;
    };
    const std::string name = "small" + std::to_string(capacity);
    const BusOptions options{.capacity_bytes = capacity << 20,
                             .directory = bus.options().directory};
    std::size_t most = 0;
    Bus filled = Bus::open(name + "-filled", options);
    EXPECT_THROW(for (;; ++most) filled.put(std::to_string(most), std::string(value_size, 'x')),
                 Error);

    const Bus small = Bus::open(name, options);
    EXPECT_THAT(import(file(2 * most), {"--bus", name}),
                AllOf(Exits(2, "is too full"), Exits(2, "Nothing was imported")));
    EXPECT_EQ(small.stats().keys, 0U);
    EXPECT_THAT(import(file(most), {"--bus", name, "--dry-run"}), Prints(testing::_));
    // Keys that come again, in the file or on the bus, need no more room.
    const std::string twice = file(most * 3 / 4) + file(most * 3 / 4);
    EXPECT_THAT(import(twice, {"--bus", name}), Prints(testing::_));
    EXPECT_THAT(import(twice, {"--bus", name, "--dry-run"}), Prints(testing::_));
  }
}

std::string json_line_for(const std::string& key, const std::string& value) {
  return R"({"key":")" + key + R"(","value":")" + value + "\"}\n";
}

TEST_F(Import, AFileIsAllOrNothingHoweverNearlyItFits) {
  Bus small = Bus::open("small", {.capacity_bytes = 4 << 20, .directory = bus.options().directory});
  for (int key = 0; small.available_bytes() > 800'000; ++key) {
    small.put("old/" + std::to_string(key), std::string(15'000, 'o'));
  }
  const std::size_t most = small.available_bytes() / footprint_of(8, 900);
  const std::size_t keys_before = small.stats().keys;
  int refusals = 0;
  for (std::size_t count = most + 20;; count -= 20, ++refusals) {
    std::string text = json_line_for("old/0", std::string(15'000, 'n'));
    for (std::size_t key = 0; key < count; ++key) {
      text += json_line_for("new/" + std::to_string(key), std::string(900, 'n'));
    }
    const Outcome outcome = import(text, {"--bus", "small"});
    if (outcome.status == 0) {
      EXPECT_EQ(small.stats().keys, keys_before + count);
      break;
    }
    ASSERT_THAT(outcome, Exits(2, "Nothing was imported"));
    ASSERT_EQ(small.stats().keys, keys_before);
    ASSERT_EQ(small.get("old/0")->text(), std::string(15'000, 'o'));
  }
  EXPECT_GE(refusals, 2);
}

TEST_F(Import, AFileThatFailsLateIsUndone) {
  bus->publisher<double>("typed").publish(0.5);
  bus->put("large", std::string(2 << 20, 'o'));
  const Publisher<> owner = bus->publisher("owned", {.exclusive = true});
  const std::string text = json_line_for("large", "new") + json_line_for("made", "new") +
                           json_line_for("made", "newer") +
                           R"({"key":"typed","value":null,"kind":"erased"})" + '\n' +
                           json_line_for("typed", "bytes") + json_line_for("owned", "new");
  EXPECT_THAT(import(text, {}), AllOf(Exits(2, "exclusive"), Exits(2, "Nothing was imported")));
  EXPECT_EQ(bus->get("typed")->as<double>(), 0.5);
  EXPECT_EQ(bus->get("large")->text(), std::string(2 << 20, 'o'));
  EXPECT_FALSE(bus->get("made"));
}

TEST_F(Import, CountsWhatHistoriesWouldKeep) {
  Bus small = Bus::open("small", {.capacity_bytes = 4 << 20, .directory = bus.options().directory});
  small.configure("#", {.history = 100});
  const Seq seq = small.put("key", "old");
  std::string text;
  for (int version = 0; version < 60; ++version)
    text += json_line_for("key", std::string(60'000, 'n'));
  EXPECT_THAT(import(text, {"--bus", "small"}), Exits(2, "is too full"));
  EXPECT_EQ(small.get("key")->seq(), seq);
}

TEST_F(Import, ABadPipeSaysHowFarItGot) {
  for (const std::string text : {"symbol,v\nA,1\nB,2\nC\nD,4\n", "symbol,v\nA,1\nB,2\nC,\xE9\n",
                                 "\n{\"symbol\":\"A\"}\n{\"symbol\":\"B\"}\n{\n"}) {
    EXPECT_THAT(pipe(text), AllOf(Exits(2, "standard input, line 4: "),
                                  Exits(2, "Imported 2 records before that, up to line 3")));
    EXPECT_EQ(take_all().size(), 2U);
  }
}

TEST_F(Import, APipeIsImportedAsItArrives) {
  const std::string path = files.path() / "fifo";
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  Subscriber subscriber = bus->subscribe("#");
  Program importer = start({"import", path});
  {
    std::ofstream fifo(path);
    fifo << "key,v\r\na,1\r" << std::flush;
    EXPECT_EQ(text_of(subscriber.next(kLongWait)), R"({"key":"a","v":1})");
    fifo << "\nb,2.5\r\n" << std::flush;
    EXPECT_EQ(text_of(subscriber.next(kLongWait)), R"({"key":"b","v":2.5})");
  }
  EXPECT_THAT(importer.finish(), Prints("2\n"));
}

TEST_F(Import, MemoryDoesNotGrowWithTheInput) {
  // 50 MB of rows, with room for 16 MiB of data.
  constexpr const char* kScript = R"(row=a,$(printf %01000d 0); ulimit -d 16384
      { echo key,v; yes "$row" | head -n 50000; } | "$0" import - --dry-run --bus absent)";
  EXPECT_THAT(run_other({"sh", "-c", kScript, LATCHBUS_PROGRAM}),
              FieldsAre(0, "50000\n", testing::_));
}

TEST_F(Import, ShowsProgressOnATerminalAndThenClearsIt) {
  Program importer({"sh", "-c", R"(exec "$0" import - 2>&1)", LATCHBUS_PROGRAM},
                   bus.options().directory, "key\na\n", Sink::terminal);
  EXPECT_THAT(importer.finish(),
              Prints(AllOf(HasSubstr("line 2 (100%)"), testing::EndsWith("\r\x1b[K1\n"))));
}

}  // namespace
}  // namespace latchbus::test
