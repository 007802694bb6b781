// Usage, the choice of bus, and the commands for whole buses.
#include <unistd.h>

#include "cli/program.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(CommandLine, HelpDescribesEveryCommand) {
  const Outcome overview = run({"--help"});
  EXPECT_THAT(overview, Prints(HasSubstr("Exit status")));
  for (const std::string command :
       {"put", "get", "del", "ls", "sub", "changed", "changes", "configure", "history", "diff",
        "init", "info", "check", "buses", "destroy"}) {
    EXPECT_THAT(overview.out, HasSubstr("\n  " + command + ' '));
    EXPECT_THAT(run({command, "--help"}), Prints(HasSubstr("Usage: latchbus " + command)));
  }
  EXPECT_THAT(run({"--version"}), Prints(testing::MatchesRegex("latchbus [0-9.]+\n")));
}

TEST_F(CommandLine, TrimSaysHowManyBytesItGaveBack) {
  bus->put("frame", std::string(8 << 20, 'x'));
  bus->erase("frame");
  EXPECT_GE(std::stoul(run({"trim"}).out), 8U << 20);
  EXPECT_THAT(run({"trim", "--json"}), Prints(ContainsRegex("\"bytes\":[0-9]+")));
}

TEST_F(CommandLine, MistakesAreStatusTwoAndCreateNoBus) {
  const std::vector<std::pair<Words, std::string>> mistakes{
      {{}, "A command is required"},
      {{"fetch", "a", "b"}, "'fetch' is not a command. See 'latchbus --help'"},
      {{"stream", "list"}, "'list' is not a command. See 'latchbus stream --help'"},
      {{"get"}, "KEY is required. See 'latchbus get --help'"},
      {{"history", "a", "b"}, "'b' is a word too many"},
      {{"get", "a", "--seq", "-1"}, "--seq"},
      {{"get", "a", "--seq=", "1"}, "--seq"},
      {{"put", "a"}, "either a VALUE or --file"},
      {{"put", "a", "1", "--file", "-"}, "not both"},
      {{"put", "a", "--fiel", "x"}, "'--fiel' is not an option"},
      {{"put", "a/#", "1"}, "a/#"},
      {{"sub", "a/#/b"}, "a/#/b"},
      {{"sub", "#", "--timeout", "nan"}, "number of seconds"},
      {{"sub", "#", "--count", "1.5"}, "whole number"},
      {{"sub", "#", "--kinds", "created,gone"}, "\"gone\" is not"},
      {{"sub", "#", "--now", "--known", "-"}, "excludes"},
      {{"configure", "#", "--history", "0"}, "range from 1"},
      {{"configure", "#", "--history", "65536"}, "to 65535"},
      {{"configure", "#", "--ttl", "50d"}, "to 49 days"},
      {{"import", "/no/such/file"}, "cannot read /no/such/file"},
      {{"import", "-", "--key", "a/{b"}, "has an unmatched '{'"},
      {{"import", "-", "--key", "#/{b}"}, "--key"},
      {{"import", "-", "--encoding", "klingon"}, "no encoding"},
      {{"top", "--sort", "colour"}, "is not rate, key, size or age"},
      {{"sub", "#", "--where", "price >"}, "column"},
      {{"sub", "#", "--unmatched"}, "--where"},
      {{"stream"}, "A command is required. See 'latchbus stream --help'"},
      {{"stream", "rm"}, "See 'latchbus stream rm --help'"},
      {{"stream", "replay", "a", "--speed", "0"}, "above 0"},
      {{"init", "--capacity", "1K"}, "capacity"},
      {{"init", "--group", "no-such-group"}, "no-such-group"},
      {{"init", "--capacity", "8M", "--preallocate", "16M"}, "capacity"},
      {{"init", "--capacity", "12Q"}, "not a size"},
      {{"init", "--capacity", "1e30"}, "not a size"}};
  for (auto [words, message] : mistakes) {
    words.insert(words.begin(), {"--bus", "other"});
    EXPECT_THAT(run(words), Exits(2, message)) << testing::PrintToString(words);
  }
  EXPECT_THAT(run({"--bus", "../up", "put", "a", "1"}), Exits(2, "../up"));
  EXPECT_THAT(run({"buses"}), Prints("test\n"));
}

TEST_F(CommandLine, AnAbsentBusNamesThoseThatThereAre) {
  EXPECT_THAT(run({"--bus", "tset", "ls"}), Exits(1, "Choose one with --bus: test"));
}

TEST_F(CommandLine, APatternThatLacksItsWildcardGetsAHint) {
  bus->put("arm/pose", "1");
  EXPECT_THAT(run({"ls", "arm/*"}), Exits(0, "* is no wildcard"));
  EXPECT_THAT(run({"export", "arm/"}), Exits(0, "write 'arm/#'"));
  EXPECT_THAT(run({"sub", "arm", "--timeout", "0"}), Exits(1, "write 'arm/#'"));
  EXPECT_THAT(run({"ls", "leg"}), Prints(""));
  bus->put("arm/*", "2");
  EXPECT_THAT(run({"ls", "arm/*"}), Prints("arm/*\t1\t1\t2\n"));
}

TEST_F(CommandLine, TheBusIsChosenByOptionThenEnvironmentThenDefault) {
  EXPECT_THAT(run({"--bus", "other", "put", "key", "by option"}), Prints("1\n"));
  EXPECT_THAT(run({"get", "key", "--bus", "other"}), Prints("by option"));
  EXPECT_THAT(run({"put", "key", "by environment"}), Prints("1\n"));
  EXPECT_EQ(text_of(bus->get("key")), "by environment");
  Program unset({"env", "-u", "LATCHBUS_BUS", LATCHBUS_PROGRAM, "init"}, bus.options().directory,
                "", Sink::pipe);
  EXPECT_THAT(unset.finish(), Prints(""));
  EXPECT_THAT(run({"buses"}), Prints("default\nother\ntest\n"));
}

TEST_F(CommandLine, OnlyWritersAndSubCreateABus) {
  for (Words words : std::vector<Words>{{"get", "a"},
                                        {"del", "a"},
                                        {"put", "a", "1", "--if-seq", "1"},
                                        {"ls"},
                                        {"changed"},
                                        {"changes"},
                                        {"configure"},
                                        {"history", "a"},
                                        {"diff", "a", "1", "2"},
                                        {"info"},
                                        {"info", "--prometheus"},
                                        {"top"},
                                        {"export"},
                                        {"put", "a", "1", "--like", "b"},
                                        {"check"},
                                        {"destroy"}}) {
    words.insert(words.end(), {"--bus", "typo"});
    EXPECT_THAT(run(words), Exits(1, "'typo'")) << words.front();
  }
  EXPECT_THAT(run({"sub", "#", "--bus", "early", "--count", "0"}), Prints(""));
  EXPECT_THAT(run({"buses", "--json"}), Prints("{\"bus\":\"early\"}\n{\"bus\":\"test\"}\n"));
  EXPECT_THAT(run({"destroy", "--bus", "early"}), Prints(""));
  EXPECT_THAT(run({"buses"}), Prints("test\n"));
}

TEST_F(CommandLine, InitAppliesItsOptionsOrRefusesThem) {
  EXPECT_THAT(run({"init", "--bus", "sized", "--capacity", "32M", "--preallocate", "8MiB",
                   "--group", std::to_string(getegid())}),
              Prints(""));
  const Stats stats = Bus::open("sized", bus.options()).stats();
  EXPECT_EQ(stats.capacity_bytes, 32 * kMiB);
  EXPECT_GE(stats.file_bytes, 8 * kMiB);
  using std::filesystem::perms;
  EXPECT_NE(std::filesystem::status(stats.directory).permissions() & perms::group_read,
            perms::none);
  for (const std::string same : {"33554432", "32768k", "32 MB", "0.03125GiB"}) {
    EXPECT_THAT(run({"init", "--bus", "sized", "--capacity", same}), Prints("")) << same;
  }
  EXPECT_THAT(run({"init", "--bus", "sized", "--capacity", "16M"}), Exits(2, "capacity"));
}

TEST_F(CommandLine, InfoAndCheckAccountForMemoryByHolder) {
  bus->put("mode", "auto");
  Publisher<> camera = bus->publisher("camera");
  const Loan frame = camera.loan(2 * kMiB);
  const Subscriber subscriber = bus->subscribe("arm/#");
  const std::string pid = std::to_string(getpid());
  const auto accounts = AllOf(ContainsRegex("keys +1\n"),
                              ContainsRegex("process +pid " + pid + " [^\n]*loaned 2[.0-9]* MiB"),
                              HasSubstr("pid " + pid + " [\"arm/#\"]: every"));
  EXPECT_THAT(run({"info"}), Prints(accounts));
  EXPECT_THAT(run({"check"}), Prints(AllOf(accounts, ContainsRegex("result +ok\n"))));
  EXPECT_THAT(run({"info", "--json"}),
              Prints(AllOf(HasSubstr("\"keys\":1,"),
                           HasSubstr("{\"pid\":" + pid + ",\"patterns\":[\"arm/#\"]"))));
  EXPECT_THAT(run({"check", "--json"}), Prints(HasSubstr("\"ok\":true,\"damage\":[]")));
}

TEST_F(CommandLine, CheckReportsDamageWithStatusTwo) {
  bus.skip_final_check();
  Publisher<> camera = bus->publisher("camera", {.eager_hash = true});
  Loan frame = camera.loan(4 * kKiB);
  const std::span<std::byte> published = frame.bytes();
  camera.publish(std::move(frame));
  published.front() ^= std::byte{1};
  EXPECT_THAT(run({"check"}), testing::FieldsAre(2, ContainsRegex("damage +[^\n]*camera"),
                                                 HasSubstr("is damaged")));
}

}  // namespace
}  // namespace latchbus::test
