// put, get, del and ls, and the rules of output that every command shares.
#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

TEST_F(CommandLine, PutPrintsTheNumberAndPipedGetGivesExactlyTheBytes) {
  EXPECT_THAT(run({"put", "mode", "auto"}), Prints("1\n"));
  EXPECT_THAT(run({"put", "mode", "manual"}), Prints("2\n"));
  EXPECT_THAT(run({"get", "mode"}), Prints("manual"));
}

TEST_F(CommandLine, PutTakesAnyBytesFromAFileOrStandardInput) {
  const std::string bytes = "\xFF\xFE\r\n" + patterned(3 * kMiB, 1);
  EXPECT_THAT(run({"put", "a", "--file", write_file("value", bytes)}), Prints("1\n"));
  EXPECT_THAT(run({"put", "b", "--file", "-"}, bytes), Prints("1\n"));
  EXPECT_TRUE(run({"get", "a"}).out == bytes);
  EXPECT_TRUE(run({"get", "b"}).out == bytes);
  EXPECT_THAT(run({"put", "c", "--file", files.path() / "absent"}), Exits(2, "No such file"));
  EXPECT_THAT(run({"put", "c", "--file", files.path()}), Exits(2, "Is a directory"));
}

TEST_F(CommandLine, ValuesAndKeysThatLookLikeSyntaxAreTakenAsTheyAre) {
  for (const std::string value :
       {"", "-", "-5", "-.5", "-inf", "-hello", "++", "{}", "[1,2]", "get", "a=b", "\x01x"}) {
    EXPECT_EQ(run({"put", "key", value}).status, 0) << value;
    EXPECT_THAT(run({"get", "key"}), Prints(value));
  }
  for (const std::string value : {"--json", "--", "-h"}) {
    EXPECT_EQ(run({"put", "--", "-key", value}).status, 0) << value;
    EXPECT_THAT(run({"get", "--", "-key"}), Prints(value));
  }
}

TEST_F(CommandLine, JsonGivesTheHashThatXxhsumGives) {
  bus->put("mode", "auto");
  const std::string hash = hash_digits("auto");
  EXPECT_THAT(Program({"xxhsum", "-H3"}, "", "auto", Sink::pipe).finish(), Prints(HasSubstr(hash)));
  const std::string line =
      R"({"key":"mode","seq":1,"hash":")" + hash + R"(","size":4,"value":"auto"})" + '\n';
  EXPECT_THAT(run({"--json", "get", "mode"}), Prints(line));
  EXPECT_THAT(run({"get", "mode", "--json"}), Prints(line));
  EXPECT_THAT(run({"ls", "--json"}), Prints(line));
  EXPECT_THAT(run({"put", "--json", "mode", "auto"}),
              Prints(R"({"key":"mode","seq":2,"hash":")" + hash + "\",\"size\":4}\n"));
}

TEST_F(CommandLine, JsonEscapesTextAndGivesOtherBytesAsBase64) {
  const std::vector<std::pair<std::string, std::string>> forms{
      {"", R"("")"},
      {"é\"\\\n\x1b\x7f\u009b😀", R"("é\"\\\n\u001b\u007f\u009b😀")"},
      {"\xff", R"({"base64":"/w=="})"},
      {"a\0"s, R"({"base64":"YQA="})"},
      {"\xed\xa0\x80", R"({"base64":"7aCA"})"},
      {"\xc0\xafxy", R"({"base64":"wK94eQ=="})"}};
  for (const auto& [bytes, json] : forms) {
    bus->put("key", bytes);
    EXPECT_THAT(run({"get", "key", "--json"}), Prints(HasSubstr("\"value\":" + json + "}\n")));
  }
}

TEST_F(CommandLine, ControlCharactersNeverReachATerminal) {
  bus->put("key\x1b", "one\n\ttwo\x1b[2J\r\u009b");
  bus->put("raw", "\x1b\xff!");
  EXPECT_THAT(run({"get", "key\x1b"}, "", Sink::terminal),
              Prints("one\n\ttwo\\u001b[2J\\r\\u009b\n"));
  EXPECT_THAT(run({"get", "raw"}, "", Sink::terminal),
              Prints(testing::MatchesRegex("00000000  1b ff 21 +\\.\\.!\n")));
  EXPECT_THAT(run({"ls"}, "", Sink::terminal),
              Prints("\"key\\u001b\"\t1\t15\t\"one\\n\\ttwo\\u001b[2J\\r\\u009b\"\n"
                     "raw\t1\t3\t<hex 1bff21>\n"));
  EXPECT_THAT(run({"get", "absent\x1b"}), Exits(1, "absent\\u001b"));
}

TEST_F(CommandLine, DelErasesAndAbsenceIsStatusOne) {
  bus->put("mode", "auto");
  EXPECT_THAT(run({"del", "mode"}), Prints(""));
  EXPECT_THAT(run({"del", "mode"}), Exits(1, "'mode' has no value"));
  EXPECT_THAT(run({"get", "mode"}), Exits(1, "'mode' has no value"));
}

TEST_F(CommandLine, IfSeqChangesOnlyTheExpectedVersion) {
  EXPECT_THAT(run({"put", "mode", "auto", "--if-seq", "0"}), Prints("1\n"));
  EXPECT_THAT(run({"put", "mode", "lost", "--if-seq", "0"}), Exits(1, "is at version 1"));
  EXPECT_THAT(run({"put", "mode", "manual", "--if-seq", "1"}), Prints("2\n"));
  EXPECT_THAT(run({"del", "mode", "--if-seq", "1"}), Exits(1, "is at version 2"));
  EXPECT_EQ(text_of(bus->get("mode")), "manual");
  EXPECT_THAT(run({"del", "mode", "--if-seq", "2"}), Prints(""));
  EXPECT_FALSE(bus->get("mode"));
}

TEST_F(CommandLine, LsListsInKeyOrderAndCutsLongValuesShort) {
  bus->put("arm/z", std::string(99, 'x') + "éé");
  bus->put("arm/a", "");
  bus->put("leg", "1");
  EXPECT_THAT(run({"ls", "arm/#"}),
              Prints("arm/a\t1\t0\t\"\"\narm/z\t1\t103\t" + std::string(99, 'x') + "é...\n"));
  EXPECT_THAT(run({"ls", "head/#"}), Prints(""));
}

TEST_F(CommandLine, AFailedWriteIsAnError) {
  bus->put("mode", "auto");
  for (const Words& words : {Words{"get", "mode"}, {"ls"}, {"sub", "#"}, {"--help"}}) {
    EXPECT_THAT(run(words, "", Sink::full_disk), Exits(2, "No space left"));
    EXPECT_THAT(run(words, "", Sink::closed), Exits(2, "cannot write to standard output"));
  }
}

TEST_F(CommandLine, AClosedPipeEndsGetWithoutAMessage) {
  bus->put("large", patterned(2 * kMiB, 1));
  Program get = start({"get", "large"});
  get.close_output();
  EXPECT_THAT(get.finish(), testing::FieldsAre(2, "", ""));
}

}  // namespace
}  // namespace latchbus::test
