// `record` and `stream export`.

#include <sys/resource.h>

#include "recording/fixture.hpp"

namespace latchbus::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Record = Recordings;

mcap::Time wall_now() {
  return static_cast<mcap::Time>(Duration(WallClock::now().time_since_epoch()).count());
}

std::uint64_t messages_in(const std::string& path) try {
  return mcap::Reader(path).contents().statistics.messages;
} catch (const std::runtime_error&) {
  return 0;  // Its header has yet to be written.
}

TEST_F(Record, TakesTheCurrentValuesAndThenEveryUpdateWithItsNumberAndBothTimes) {
  bus->put("arm/mode", "manual");
  bus->put("arm/mode", "auto");
  bus->put("other", "left out");
  const mcap::Time began = wall_now();
  begin_recording({}, "arm/#");
  recorder->child().stop();
  bus->put("arm/new", "1");
  bus->erase("arm/mode");
  bus->publisher<char>("arm/mode").publish('x');
  bus->put("arm/{braces}", "");
  bus->put("arm/{1}", "2");
  const mcap::Time resumed = wall_now();
  kill(recorder->child().pid(), SIGINT);  // What is waiting is recorded all the same.
  recorder->child().resume();
  EXPECT_THAT(recorder->finish(), Prints(StartsWith("6 messages, 0 missed, ")));

  const std::vector<Update> played = play({path, "--flat-out"});
  EXPECT_THAT(texts_of(played), ElementsAre("arm/mode=auto", "arm/new=1", "arm/mode erased",
                                            "arm/mode=x", "arm/{braces}=", "arm/{1}=2"));
  EXPECT_EQ(copy.schema(played.at(3)), schema_of<char>());

  const mcap::Reader file(path);
  mcap::Cursor cursor({&file}, {});
  constexpr mcap::Time kSlack = 50'000'000;  // The recorder reads the two clocks in turn.
  const mcap::Message latched = cursor.next().value().message;
  EXPECT_EQ(latched.sequence, 2U);
  EXPECT_LT(latched.publish_time, latched.log_time);
  EXPECT_GT(latched.log_time + kSlack, began);
  const mcap::Message fresh = cursor.next().value().message;
  EXPECT_GT(fresh.publish_time + kSlack, began);
  EXPECT_LT(fresh.publish_time, fresh.log_time);
  EXPECT_GT(fresh.log_time + kSlack, resumed);
  EXPECT_EQ(cursor.next().value().message.sequence, 3U);
}

TEST_F(Record, EndsAfterACountOrADuration) {
  for (const char* key : {"a", "b", "c"}) bus->put(key, "1");
  const Outcome outcome = run({"record", "#", "-o", path, "--count", "2", "--json"});
  const std::string size = std::to_string(std::filesystem::file_size(path));
  EXPECT_THAT(outcome, Prints(R"({"messages":2,"missed":0,"bytes":)" + size + R"(,"files":[")" +
                              path + "\"]}\n"));
  EXPECT_THAT(run({"record", "a", "c", "--output", path, "--force", "--duration", "0"}),
              Prints(StartsWith("2 messages")));
}

TEST_F(Record, NeverOverwritesAFileUnaskedAndAMistakeCreatesNothing) {
  save(path, "precious");
  const Words typo{"--bus", "typo", "record"};
  const std::string fresh = files.path() / "fresh.mcap";
  EXPECT_THAT(run(typo + Words{"#", "-o", path}), Exits(2, "--force"));
  EXPECT_THAT(run(typo + Words{"a/#/b", "-o", path, "--force"}), Exits(2, "a/#/b"));
  EXPECT_THAT(run(typo + Words{"#", "-o", files.path() / "no/such"}), Exits(2, "No such file"));
  EXPECT_THAT(run(typo + Words{"#", "-o", files.path(), "--force"}),
              Exits(2, "no name for a file"));
  EXPECT_THAT(run(typo + Words{"#", "-o", fresh, "--compression", "gzip"}),
              Exits(2, "lz4 or none"));
  EXPECT_THAT(run(typo + Words{"#"}), Exits(2, "--output"));
  EXPECT_THAT(run({"record", "#", "-o", path, "--force", "--queue-depth", "0"}),
              Exits(2, "queue depth"));
  EXPECT_EQ(bytes_in(path), "precious");
  EXPECT_FALSE(std::filesystem::exists(fresh));
  EXPECT_THAT(run({"buses"}), Prints("copy\ntest\n"));
}

TEST_F(Record, HoldsNoPublisherBackAndCountsWhatItMissesInTheFileAndAtExit) {
  begin_recording({"--queue-depth", "4"});
  recorder->child().stop();
  for (int number = 1; number <= 100; ++number) bus->put("key", std::to_string(number));
  recorder->child().resume();
  EXPECT_THAT(end_recording(),
              FieldsAre(0, StartsWith("4 messages, 96 missed"), HasSubstr("missed 96 updates")));
  EXPECT_THAT(texts_of(play({path})), ElementsAre("key=97", "key=98", "key=99", "key=100"));
  EXPECT_THAT(run({"play", path, "--info"}), Prints(testing::ContainsRegex("\nmissed +96\n")));

  // The count does not depend on the file's end.
  const std::string bytes = bytes_in(path);
  save(path, bytes.substr(0, bytes.find("latchbus.end")));
  EXPECT_THAT(run({"play", path, "--info", "--json"}).out, HasSubstr(R"("missed":96,)"));
}

TEST_F(Record, NeedsNoOptionOnTheSmallestBus) {
  Bus small =
      Bus::open("small", {.capacity_bytes = 4 * kMiB, .directory = bus.options().directory});
  small.put("key", "1");
  EXPECT_THAT(run({"record", "#", "-o", path, "--bus", "small", "--count", "1"}).out,
              HasSubstr("1 message, 0 missed"));
}

TEST_F(Record, FarBehindOnErasesStillEndsWithTheRightKeys) {
  Bus small =
      Bus::open("small", {.capacity_bytes = 16 * kMiB, .directory = bus.options().directory});
  for (const char* key : {"gone", "kept"}) small.put(key, "1");
  begin_recording({"--bus", "small", "--queue-depth", "4", "--queue-bytes", "4K"});
  ASSERT_TRUE(eventually([&] { return messages_in(path) == 2; }));
  recorder->child().stop();
  small.erase("gone");
  for (int number = 0; number < 10'000; ++number) {
    small.put("order/" + std::to_string(number), "1");
    small.erase("order/" + std::to_string(number));
  }
  small.maintain();
  recorder->child().resume();
  EXPECT_THAT(end_recording(), FieldsAre(0, testing::_, HasSubstr("missed")));
  EXPECT_THAT(texts_of(play({path, "--flat-out"})), ElementsAre("gone=1", "kept=1", "gone erased"));
  // The erase has no number, since the recorder worked it out.
  const mcap::Reader file(path);
  const auto is_erase = [](const mcap::Channel& channel) {
    return channel.topic == "$erased/gone";
  };
  EXPECT_EQ(mcap::Cursor({&file}, {.is_wanted = is_erase}).next().value().message.sequence, 0U);
}

TEST_F(Record, AKilledRecordersFilePlays) {
  begin_recording();
  bus->put("a", "1");
  bus->put("a", "2");
  ASSERT_TRUE(eventually([&] { return messages_in(path) == 2; }));
  recorder->child().kill();
  Subscriber subscriber = listen();
  EXPECT_THAT(run(play_words({path})), FieldsAre(0, "2\n", HasSubstr("was not finished")));
  EXPECT_THAT(texts_of(drain(subscriber)), ElementsAre("a=1", "a=2"));
}

TEST_F(Record, AFullDiskIsAnErrorAndWhatWasWrittenPlays) {
  begin_recording();
  const rlimit room{20'000, 20'000};
  ASSERT_EQ(prlimit(recorder->child().pid(), RLIMIT_FSIZE, &room, nullptr), 0);
  bus->put("small", "1");
  ASSERT_TRUE(eventually([&] { return messages_in(path) == 1; }));
  bus->put("large", patterned(50'000, 1));
  EXPECT_THAT(recorder->finish(), AllOf(Exits(2, "File too large"), Exits(2, "still plays")));
  EXPECT_THAT(run(play_words({path})), FieldsAre(0, "1\n", HasSubstr("cut short")));
  EXPECT_THAT(run({"record", "#", "-o", "/dev/full", "--force"}), Exits(2, "No space left"));
}

TEST_F(Record, FinishesTheFileIfTheBusIsDestroyed) {
  copy.put("a", "1");
  begin_recording({"--bus", "copy"});
  ASSERT_TRUE(eventually([&] { return messages_in(path) == 1; }));
  Bus::remove("copy", bus.options());
  EXPECT_THAT(recorder->finish(), Exits(2, "removed"));
  EXPECT_THAT(run({"play", path}), Prints("1\n"));
}

TEST_F(Record, SplitsBySizeIntoFilesThatPlayAloneOrTogether) {
  const std::string taken = write_file("run_2.mcap", "precious");
  bus->put("latched", "old");
  begin_recording({"--split-size", "16K", "--compression", "none"});
  Texts expected{"latched=old"};
  for (std::uint64_t number = 0; number < 100; ++number) {
    bus->put("data", patterned(500, number));
    expected.push_back("data=" + patterned(500, number));
  }
  EXPECT_THAT(end_recording(), Prints(HasSubstr(" files, ")));
  EXPECT_EQ(bytes_in(taken), "precious");
  std::filesystem::remove(taken);
  for (const auto& entry : std::filesystem::directory_iterator(files.path())) {
    EXPECT_LT(entry.file_size(), 18 * kKiB);
  }
  EXPECT_EQ(texts_of(play({files.path(), "--flat-out"})), expected);
  EXPECT_THAT(texts_of(play({files.path() / "run_4.mcap", "--keys", "latched"})),
              ElementsAre("latched=old"));
}

TEST_F(Record, SplitsByTime) {
  begin_recording({"--split-time", "10ms"});
  bus->put("a", "1");
  ASSERT_TRUE(eventually([&] { return messages_in(path) == 1; }));
  const Clock::time_point written = Clock::now();
  ASSERT_TRUE(eventually([&] { return Clock::now() - written > std::chrono::milliseconds(10); }));
  bus->put("b", "2");
  EXPECT_THAT(end_recording(), Prints(HasSubstr("in 2 files")));
  EXPECT_THAT(texts_of(play({path})), ElementsAre("a=1"));
  EXPECT_THAT(texts_of(play({files.path() / "run_2.mcap"})), ElementsAre("a=1", "b=2"));
}

TEST_F(Record, MoreKeysThanAFileHasChannelsGoOnInAnotherWhichPlayFinds) {
  for (int number = 0; number < 66'000; ++number) bus->put(std::to_string(number), "\xff");
  EXPECT_THAT(run({"record", "#", "-o", path, "--duration", "0"}),
              Prints(AllOf(StartsWith("66000 messages, 0 missed"), HasSubstr("in 2 files"))));
  EXPECT_THAT(run(play_words({path, "--flat-out"})), Prints("66000\n"));
  std::filesystem::remove(files.path() / "run_2.mcap");
  EXPECT_THAT(run(play_words({path, "--count", "1"})),
              FieldsAre(0, "1\n", HasSubstr("is missing")));
}

TEST_F(Record, ShowsItsRateAndSizeOnATerminal) {
  bus->put("a", "1");
  Program shown(
      {"sh", "-c", R"(exec "$0" record '#' -o "$1" --duration 0 2>&1)", LATCHBUS_PROGRAM, path},
      bus.options().directory, "", Sink::terminal);
  EXPECT_THAT(
      shown.finish(),
      Prints(testing::ContainsRegex("recording .* 1 update .*/s .*B/s .*B written +0 missed\r")));
}

TEST_F(Record, AStreamIsExportedWithItsTypesErasesAndTimes) {
  Bus stored = Bus::open(
      "stored", {.store_dir = files.path() / "store", .directory = bus.options().directory});
  Stream stream = stored.stream("orders", {.pattern = "orders/#"});
  stored.publisher<char>("orders/1").publish('x');
  stream.append("keyless");
  stored.erase("orders/1");
  stream.append("labelled", "orders/2");
  const Words words{"--bus", "stored", "stream", "export", "orders", "-o", path};
  EXPECT_THAT(run(words), Prints(StartsWith("4 messages, 0 missed")));

  Subscriber subscriber = listen();
  EXPECT_THAT(run(play_words({path})), FieldsAre(0, "3\n", HasSubstr("no key")));
  const std::vector<Update> played = drain(subscriber);
  EXPECT_THAT(texts_of(played), ElementsAre("orders/1=x", "orders/1 erased", "orders/2=labelled"));
  EXPECT_EQ(copy.schema(played.at(0)), schema_of<char>());
  EXPECT_EQ(Duration(mcap::Reader(path).contents().statistics.start_time),
            stream.read().try_next().value().wall_time().time_since_epoch());

  EXPECT_THAT(run(words), Exits(2, "--force"));
  EXPECT_THAT(run(words + Words{"--force", "--from", "4"}), Prints(StartsWith("1 message,")));
}

}  // namespace
}  // namespace latchbus::test
