// How import reads a table, and the table that export writes.
#include <limits>

#include "cli/import_fixture.hpp"
#include "common/text.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Pair;

TEST_F(Import, ATableGivesTheSameHoweverItWasSaved) {
  const std::string header = "symbol,id,größe,note\n";
  const std::string rows = "INTC,007,51.25,\"say \"\"hi\"\"\nZoë\"\nAMD,120,1234.5,\n";
  const std::string clean = header + rows;
  const std::string semicolons = replaced(clean, ",", ";");
  const auto with_row_ends = [&](const std::string& end) {
    return replaced(replaced(clean, "\n", end), end + "Zoë", "\nZoë");
  };
  const auto encoded = [&](const std::string& text, const std::string& encoding) {
    return run_other({"iconv", "-f", "UTF-8", "-t", encoding}, text).out;
  };
  const auto expected = ElementsAre(
      Pair("t/AMD", R"({"symbol":"AMD","id":"120","größe":1234.5,"note":""})"),
      Pair("t/INTC", R"({"symbol":"INTC","id":"007","größe":51.25,"note":"say \"hi\"\nZoë"})"));
  const Words forms{clean,
                    "\uFEFF" + with_row_ends("\r\n"),
                    with_row_ends("\r"),
                    clean.substr(0, clean.size() - 1),
                    encoded("\uFEFF" + replaced(with_row_ends("\r\n"), ",", "\t"), "UTF-16LE"),
                    encoded(clean, "UTF-16BE"),
                    encoded(clean, "UTF-32"),
                    semicolons,
                    replaced(semicolons, ".", ","),
                    replaced(replaced(semicolons, ".", ","), "1234", "1.234"),
                    replaced(clean, "1234.5", "\"1,234.5\""),
                    replaced(clean, ",", " | "),
                    "sep=;\n" + semicolons,
                    "\n" + header + ",,,\n  \n" + rows + "\n,,,\n",
                    "Prices, by symbol\n\n" + clean,
                    "\"Best\" prices;;;\nSymbol;all;;\n" + semicolons,
                    " SYMBOL , Id,GRÖßE,\"Note\",\n" + rows,
                    replaced(clean, "AMD", header + "AMD"),
                    clean + "Total,,1285.75,\n"};
  for (const std::string& form : forms) {
    SCOPED_TRACE(testing::PrintToString(form));
    EXPECT_THAT(import(form), FieldsAre(0, "2\n", testing::_));
    EXPECT_THAT(take_all(), expected);
    EXPECT_THAT(pipe(form), FieldsAre(0, "2\n", testing::_));
    EXPECT_THAT(take_all(), expected);
  }
  EXPECT_THAT(
      import(encoded(clean, "CP1252"), {"--key", "t/{symbol}", "--encoding", "windows-1252"}),
      Prints("2\n"));
  EXPECT_THAT(take_all(), expected);
}

TEST_F(Import, AColumnDecidesWhatItsCellsAre) {
  EXPECT_THAT(column({"+5", "−.5", "1.5E+03", "18446744073709551615", "", "N/A", "1'000"}),
              ElementsAre("5", "-0.5", "1.5e03", "18446744073709551615", "null", "null", "1000"));
  EXPECT_THAT(column({"TRUE", "false"}), ElementsAre("true", "false"));
  EXPECT_THAT(column({"1,250", "0,5", "2 000,5"}), ElementsAre("1.250", "0.5", "2000.5"));
  EXPECT_THAT(column({"1,250", "0.5"}), ElementsAre("1250", "0.5"));
  EXPECT_THAT(column({"1.250"}, ","), ElementsAre("1.250"));
  EXPECT_THAT(column({"1.250"}, ";", {"--decimal", "comma"}), ElementsAre("1250"));
  EXPECT_THAT(column({"1.10"}, ",", {"--text", "V"}), ElementsAre("\"1.10\""));
  EXPECT_THAT(import("symbol\nINTC\n7203\n"), Prints("2\n"));
  EXPECT_EQ(take_all()["t/7203"], R"({"symbol":"7203"})");
  EXPECT_THAT(column({"NA"}), ElementsAre("\"NA\""));
  EXPECT_THAT(column({"Emma", "1984", "Ulysses"}), testing::Contains("\"1984\""));
  for (const std::string identifier :
       {"007", "+4930123456", "192.168.100.200", "123456789012345678901"}) {
    EXPECT_THAT(column({"12", identifier}), ElementsAre("\"12\"", '"' + identifier + '"'));
  }
}

TEST_F(Import, ACellIsChangedOnlyWhenItsOwnColumnLeavesNoDoubt) {
  EXPECT_THAT(column({"\"2,2\"", "7"}, ","), ElementsAre("\"2,2\"", "\"7\""));
  EXPECT_THAT(column({"\"2,2\""}, ",", {"--decimal", "comma"}), ElementsAre("2.2"));
  EXPECT_THAT(column({"\"2,2\"", "7"}, ",", {"--number", "v"}), ElementsAre("2.2", "7"));
  EXPECT_THAT(column({"\"2,2\"", "\"1.234,5\""}, ","), ElementsAre("2.2", "1234.5"));
  EXPECT_THAT(column({"2,2", "1,2", "1,2,3"}, "\t"), testing::Contains("\"2,2\""));
  EXPECT_THAT(column({"1.10", "1.9", "1.2.3"}), testing::Contains("\"1.10\""));
  EXPECT_THAT(column({"92343E102", "594918104"}), ElementsAre("\"92343E102\"", "\"594918104\""));
  EXPECT_THAT(column({"1e6", "2.5"}), ElementsAre("1e6", "2.5"));
  EXPECT_THAT(column({"1e-06", "1E+20"}), ElementsAre("1e-06", "1e20"));
  EXPECT_THAT(column({"1e6"}, ",", {"--number", "v"}), ElementsAre("1e6"));

  EXPECT_THAT(import("symbol;de;us\nA;0,5;0.5\nB;1.250;1.250\n"), Prints("2\n"));
  EXPECT_EQ(take_all()["t/B"], R"({"symbol":"B","de":1250,"us":1.250})");
  EXPECT_THAT(import("symbol,v,w\nA,\"2,2\",\"1,250\"\nB,1,0.5\n"),
              FieldsAre(0, "2\n", HasSubstr("since \"2,2\" could be a list")));
  EXPECT_EQ(take_all()["t/A"], R"({"symbol":"A","v":"2,2","w":1250})");
}

TEST_F(Import, TextKeepsItsLineBreaksAndItsBlanks) {
  EXPECT_THAT(column({"\"a\r\nb\rc\n\nd\"", "\" e \""}),
              ElementsAre(R"("a\r\nb\rc\n\nd")", "\" e \""));
  EXPECT_THAT(column({" a ", "  ", " \"b,c\"", "5\" disk"}, ",", {"--text", "v"}),
              ElementsAre("\" a \"", "\"  \"", "\"b,c\"", R"("5\" disk")"));
}

TEST_F(Import, SaysWhatItLeftOutOrKeptAsText) {
  EXPECT_THAT(import("Title\nsymbol,v,w\nA,1,x\nB,(2),y\nC,3,4\nTotal,4,\n"),
              FieldsAre(0, "3\n",
                        AllOf(HasSubstr("line 2: took this as the header"),
                              HasSubstr("line 4: kept \"(2)\" as text"),
                              HasSubstr("line 5: kept \"4\" as text"),
                              HasSubstr("line 6: left out the row of totals"))));
  EXPECT_THAT(import("symbol,v\nA,1\nB,2\nTOTAL,60\n"), Prints("3\n"));
  EXPECT_THAT(import("symbol,v\nA,1\nB,2\nTotalEnergies,3\n"), Prints("3\n"));
}

TEST_F(Import, ATableInsideACellIsNotTakenForTheTable) {
  EXPECT_THAT(import("symbol,v\nA,\"see\nsymbol;v\nB;1\nC;2\nD;3\"\n"), Prints("1\n"));
  EXPECT_THAT(take_all(), ElementsAre(Pair("t/A", HasSubstr("symbol;v"))));
}

TEST_F(Import, InAnExportedTableFormulasStayText) {
  bus->put("=key", "=1+1");
  bus->put("number", "-5");
  bus->put("row", R"({"@name":"+A1","n":-2.5,"zip":"007","s":"-2","note":" =a, \"b\""})");
  EXPECT_THAT(run({"export", "--format", "csv"}),
              Prints("key,value,'@name,n,zip,s,note,latchbus_form\n"
                     "'=key,'=1+1,,,,,,text\n"
                     "number,-5,,,,,,text\n"
                     "row,,'+A1,-2.5,'007,'-2,\"' =a, \"\"b\"\"\",fields\n"));
}

TEST_F(Import, RestoresAnExportedTable) {
  const Words texts{"",    " a ",   "=1",   "'",         "'=1",  "-1",
                    "- 1", "007",   "true", "TRUE",      "null", "NA",
                    "1,5", "1,250", "[1]",  "{\"a\":1}", "{",    "a\r\n\r\n\uFEFF\"b\";\x1b"};
  for (std::size_t index = 0; index < texts.size(); ++index) {
    bus->put("text/" + std::to_string(index), texts[index]);
    bus->put("member/" + std::to_string(index), "{\"a\":" + tools::quote(texts[index]) + '}');
  }
  bus->put(" '=odd, key", R"({"key":1,".key":null,"":true,"latchbus_form":[{"b":"c"}],"=":-0})");
  bus->put("object/empty", "{}");
  bus->put("object/twice", R"({"a":1,"a":2})");
  bus->put("object/nul", R"({"a":"\u0000"})");
  bus->put("object/base64", R"({"base64":"AP8="})");
  bus->put("binary", patterned(1000, 1));
  bus->publisher<Reading>("struct").publish({"=V", std::numeric_limits<double>::infinity(), 7});
  bus->publisher<Opaque>("opaque").publish({5});
  bus->publisher<double>("double").publish(-0.25);

  const std::string exported = run({"export"}).out;
  EXPECT_THAT(import(run({"export", "--format", "csv"}).out, {"--bus", "copy"}),
              Prints(testing::_));
  EXPECT_THAT(run({"export", "--bus", "copy"}), Prints(exported));
}

TEST_F(Import, AnExportedTableMayBeEditedInASpreadsheet) {
  const std::string header = "key;value;on;gain;latchbus_form\r\n";
  EXPECT_THAT(import(header + "a;;TRUE;2,5;fields\r\n", {}), Prints("1\n"));
  EXPECT_THAT(take_all(), ElementsAre(Pair("a", R"({"on":true,"gain":2.5})")));
  EXPECT_THAT(import(header + "a;;;1,125;fields\r\n", {}), Exits(2, "could be 1125 or 1.125"));
  EXPECT_THAT(import(header + "a;;;1,125;fields\r\n", {"--decimal", "comma"}), Prints("1\n"));
  EXPECT_THAT(take_all(), ElementsAre(Pair("a", R"({"gain":1.125})")));
  EXPECT_THAT(import(header + "a;x;;1;text\r\n", {}), Exits(2, "the column \"gain\" is filled"));
  EXPECT_THAT(import(header + "a;x;;;\r\n", {}), Exits(2, "not text, json or fields"));
}

}  // namespace
}  // namespace latchbus::test
