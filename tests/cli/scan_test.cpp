// changed and changes, and the files that they read.
#include <fstream>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

std::string line_for(const std::string& key, const std::string& value) {
  return hash_digits(value) + ' ' + key + '\n';
}

std::string erased_line(const std::string& key) { return "0000000000000000 " + key + '\n'; }

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_F(CommandLine, ChangedPrintsOnlyWhatDiffers) {
  bus->put("same", "1");
  bus->put("moved", "new");
  bus->put("fresh", "1");
  const std::string seen = line_for("same", "1") + line_for("moved", "old") +
                           line_for("erased", "1") + "0 fresh\n0 never\n";
  const std::string differ =
      line_for("moved", "new") + erased_line("erased") + line_for("fresh", "1");
  EXPECT_THAT(run({"changed"}, seen), Prints(differ));
  EXPECT_THAT(run({"changed", write_file("seen", seen)}), Prints(differ));
  EXPECT_THAT(run({"changed", "-"}, differ), Prints(""));
  EXPECT_THAT(run({"changed", "--json"}, "0 fresh"),
              Prints(R"({"key":"fresh","hash":")" + hash_digits("1") + "\"}\n"));
}

TEST_F(CommandLine, ChangedReadsFilesAsPeopleSaveThem) {
  bus->put("a", "1");
  bus->put("café 😀", "2");
  const std::u16string wide = u"0 a\r\n0 café 😀\r\n";
  for (const std::string& file :
       {"0 a\n0 café 😀"s, "\uFEFF0 a\r\n0 café 😀\r\n"s, "0 a\r0 café 😀\r"s,
        "# seen\n\n  0\ta  \n \t\n\uFEFFABCDEF   café 😀\t\n\n"s,
        "0x1F \"a\"\n0 \"caf\\u00e9 \\ud83d\\ude00\"\n"s, utf16(u"\uFEFF" + wide, false),
        utf16(u"\uFEFF" + wide, true), utf16(wide, false), utf16(wide, true)}) {
    EXPECT_THAT(run({"changed"}, file), Prints(line_for("a", "1") + line_for("café 😀", "2")))
        << testing::PrintToString(file);
  }
  std::string upper_case = hash_digits("1");
  for (char& digit : upper_case) digit = static_cast<char>(std::toupper(digit));
  EXPECT_THAT(run({"changed"}, upper_case + " a\n"), Prints(""));
  EXPECT_THAT(run({"changed"}, ""), Prints(""));
}

TEST_F(CommandLine, ChangedReadsBackWhatItPrintsForAnyKey) {
  const Words keys{" ",      "end ",    "\"a\"",   "a\"b\\n", "a\tb",
                   "a\r\nb", "\x1b[0m", "\uFEFFa", "\u0085"};
  for (const std::string& key : keys) bus->put(key, "old");
  const std::string seen = run({"changes"}).out;
  EXPECT_THAT(run({"changed"}, seen), Prints(""));

  for (const std::string& key : keys) bus->put(key, "new");
  const std::string differ = run({"changed"}, seen).out;
  EXPECT_EQ(std::ranges::count(differ, '\n'), std::ssize(keys));
  EXPECT_THAT(run({"changed"}, differ), Prints(""));
}

TEST_F(CommandLine, AMalformedLineIsNamedAndNothingIsPrinted) {
  bus->put("a", "1");
  for (const std::string line :
       {"HASH KEY", "12", "-1 a", "0,a", "00000000000000001 a", "0 a/#", "0 $a", "0 a\tnote",
        "0 \"a", "0 \"a\" b", "0 \"\\q\"", "0 \"\\u12\"", "0 \"\\ud83d\"", "0 \"\"", "0 caf\xe9"}) {
    const std::string path = write_file("seen", "0 a\r\n\r\n" + line + "\r\n0 a\r\n");
    EXPECT_THAT(run({"changed", path}), Exits(2, path + ", line 3: ")) << line;
  }
  EXPECT_THAT(run({"changed"}, utf16(u"0 a\n0 b", false) + 'x'),
              Exits(2, "standard input, line 2: the UTF-16LE breaks off"));
}

TEST_F(CommandLine, ChangesGoesOnFromThePrintedCursor) {
  bus->put("arm/a", "1");
  bus->put("leg", "1");
  const Outcome first = run({"changes", "arm/#"});
  const std::string before_cursor = "# reset\n" + line_for("arm/a", "1") + "# cursor ";
  ASSERT_THAT(first, Prints(StartsWith(before_cursor)));
  std::string cursor = first.out.substr(before_cursor.size());
  cursor.pop_back();

  bus->erase("arm/a");
  bus->put("arm/b", "2");
  EXPECT_THAT(run({"changes", "arm/#", "--cursor", cursor}),
              Prints(StartsWith(erased_line("arm/a") + line_for("arm/b", "2") + "# cursor ")));
  EXPECT_THAT(run({"changes", "none", "--cursor", cursor, "--json"}),
              Prints(testing::MatchesRegex("\\{\"cursor\":\"[^\"]+\",\"reset\":false\\}\n")));
  EXPECT_THAT(run({"changes", "--cursor", "nonsense"}), Exits(2, "column"));
}

TEST_F(CommandLine, ACursorFileMovesOnlyPastWhatWasPrinted) {
  const Words changes{"changes", "--cursor-file", files.path() / "cursor"};
  EXPECT_THAT(run(changes), Prints("# reset\n"));
  bus->put("a", "1");
  EXPECT_THAT(run(changes, "", Sink::full_disk), Exits(2, "cannot write"));
  EXPECT_THAT(run(changes), Prints(line_for("a", "1")));
  EXPECT_THAT(run(changes), Prints(""));
}

TEST_F(CommandLine, ABadCursorFileIsNamedAndLeftAlone) {
  const std::string path = write_file("notes", "precious\n");
  EXPECT_THAT(run({"changes", "--cursor-file", path}), Exits(2, path + ", line 1: "));
  std::string kept;
  std::ifstream(path) >> kept;
  EXPECT_EQ(kept, "precious");
  EXPECT_THAT(run({"changes", "--cursor-file", files.path()}), Exits(2, "plain file"));
  EXPECT_THAT(run({"changes", "--cursor-file", files.path() / "absent/cursor"}),
              testing::FieldsAre(2, testing::_, HasSubstr("cannot save the cursor")));
}

}  // namespace
}  // namespace latchbus::test
