// `play`, and the back-pressure that it shares with `stream replay`.
#include <random>
#include <thread>

#include "recording/fixture.hpp"
#include "recording/playlist.hpp"
#include "support/torture.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class Play : public Recordings {
 protected:
  /// As another tool would. The times are in milliseconds.
  void write_lines(const Lines& lines) const {
    mcap::Writer writer(path, {.chunk_bytes = 64});
    std::map<std::string, std::uint16_t> ids;
    for (const Line& line : lines) {
      mcap::Channel channel{.topic = line.topic, .encoding = "json"};
      if (line.topic.starts_with("$erased/")) channel.metadata["latchbus.form"] = "erase";
      std::uint16_t& id = ids[line.topic];
      if (id == 0) id = writer.add(channel);
      writer.write({id, 0, kStart + line.time * 1'000'000, 0, line.data});
    }
    writer.finish();
  }

  /// Takes updates one at a time through a queue of two, and loses none.
  void expect_slow_subscriber_to_get(const Texts& expected, const Words& command) {
    Subscriber slow = listen(2);
    Program player = start(command);
    std::vector<Update> updates;
    while (updates.size() + slow.missed() < expected.size()) {
      std::this_thread::sleep_for(200us);
      updates.push_back(slow.next(kLongWait).value());
    }
    EXPECT_THAT(player.finish(), Prints(std::to_string(expected.size()) + "\n"));
    EXPECT_EQ(texts_of(updates), expected);
  }

  /// Many values, and then many erases.
  static Texts fill_and_empty(Bus& source) {
    Subscriber subscriber = source.subscribe("#");
    for (int round = 0; round < 3; ++round) {
      for (int key = 0; key < 40; ++key) source.put(std::to_string(key), std::to_string(round));
      for (int key = 0; key < 40; ++key) source.erase(std::to_string(key));
    }
    return texts_of(drain(subscriber));
  }

  static constexpr mcap::Time kStart = 1'700'000'000'000'000'000;  // 2023-11-14T22:13:20Z
};

TEST_F(Play, KeepsTheRecordedPaceOrAMultipleOfIt) {
  write_lines({{"a", 0, "1"}, {"a", 100, "2"}, {"a", 3'600'000, "3"}});
  for (const auto& [speed, least] : {std::pair("1", 100ms), std::pair("0.5", 200ms)}) {
    const Clock::time_point began = Clock::now();
    EXPECT_GE(play({path, "--speed", speed, "--count", "2"}).at(1).time() - began, least - 1ms);
  }
  EXPECT_EQ(play({path, "--speed", "1e6"}).size(), 3U);
  EXPECT_EQ(play({path, "--flat-out"}).size(), 3U);
}

TEST_F(Play, KeepsThePublishersPaceThoughTheRecorderTookAllAtOnce) {
  begin_recording();
  recorder->child().stop();
  bus->put("a", "1");
  ASSERT_TRUE(eventually([&] { return bus->get("a")->age() > 300ms; }));
  bus->put("a", "2");
  recorder->child().resume();
  EXPECT_THAT(end_recording(), Prints(testing::_));
  const Clock::time_point began = Clock::now();
  EXPECT_GE(play({path}).at(1).time() - began, 299ms);
}

TEST_F(Play, StartingInTheMiddleFirstRestoresEachKey) {
  write_lines({{"latched", 0, "1"},
               {"gone", 1, "2"},
               {"busy", 2, "3"},
               {"$erased/gone", 3, "{}"},
               {"busy", 4, "4"},
               {"busy", 10, "5"},
               {"late", 11, "6"},
               {"busy", 12, "7"}});
  copy.put("gone", "left over");
  EXPECT_THAT(texts_of(play({path, "--from", "0.01", "--to", "11ms"})),
              ElementsAre("latched=1", "gone erased", "busy=4", "busy=5", "late=6"));
  EXPECT_THAT(texts_of(play({path, "--from", "2023-11-14T22:13:20.0115Z", "--keys", "busy",
                             "--keys", "late", "--prefix", "old/"})),
              ElementsAre("old/busy=5", "old/late=6", "old/busy=7"));
}

TEST_F(Play, LoopsEvenIfAKeyChangesItsType) {
  begin_recording();
  bus->put("a", "1");
  bus->erase("a");
  bus->publisher<char>("a").publish('x');
  EXPECT_THAT(end_recording(), Prints(testing::_));
  EXPECT_THAT(texts_of(play({path, "--loop", "--count", "4", "--flat-out"})),
              ElementsAre("a=1", "a erased", "a=x", "a erased", "a=1"));
}

TEST_F(Play, FlatOutWaitsForASlowSubscriber) {
  begin_recording();
  const Texts expected = fill_and_empty(*bus);
  EXPECT_THAT(end_recording(), Prints(testing::_));
  expect_slow_subscriber_to_get(expected, play_words({path, "--flat-out"}));
}

TEST_F(Play, SoDoesAStreamsReplay) {
  Bus stored = Bus::open(
      "stored", {.store_dir = files.path() / "store", .directory = bus.options().directory});
  stored.stream("all", {.pattern = "#"});
  expect_slow_subscriber_to_get(fill_and_empty(stored), {"--bus", "stored", "stream", "replay",
                                                         "all", "--to-bus", "copy", "--flat-out"});
}

TEST_F(Play, APublishersEraseHasItsBackPressureAndItsClaim) {
  Subscriber slow = listen(2);
  Publisher<> owner =
      copy.publisher("a", {.exclusive = true, .backpressure = true, .backpressure_timeout = 1ms});
  EXPECT_FALSE(owner.erase());
  owner.publish("1");
  owner.publish("2");
  EXPECT_THAT(thrown_by([&] { owner.erase(); }), Fails(Errc::full));
  EXPECT_THAT(texts_of(drain(slow)), ElementsAre("a=1", "a=2"));
  EXPECT_TRUE(owner.erase());
  owner.publish("3");
  EXPECT_THAT(texts_of(drain(slow)), ElementsAre("a erased", "a=3"));
  EXPECT_EQ(text_of(copy.get("a")), "3");
}

TEST_F(Play, CtrlCEndsAWaitForAStalledSubscriberOrForTheNextMessage) {
  Lines lines{{"a", 0, "first"}};
  lines.resize(100, {"a", 3'600'000, "later"});
  write_lines(lines);
  for (const Words& options : {Words{"--flat-out"}, Words{}}) {
    const Subscriber stalled = listen(2);
    Subscriber watcher = listen();
    Program player = start(play_words(Words{path} + options));
    ASSERT_TRUE(watcher.next(kLongWait));
    kill(player.child().pid(), SIGINT);
    EXPECT_THAT(player.finish(), Prints(testing::MatchesRegex("[12]\n")));
  }
}

TEST_F(Play, IsPausedSteppedAndResumedFromTheKeyboardAndShowsItsProgress) {
  write_lines({{"a", 0, "1"}, {"a", 3'600'000, "2"}, {"a", 3'600'001, "3"}, {"a", 7'200'000, "4"}});
  const auto tmux = [&](const Words& words) {
    return run_other(Words{"tmux", "-S", files.path() / "tmux", "-f", "/dev/null"} + words).out;
  };
  const auto comes_to_show = [&](const std::string& text) {
    return eventually([&] { return tmux({"capture-pane", "-p"}).find(text) != std::string::npos; });
  };
  tmux(Words{"new-session", "-d", "timeout", "--foreground", "120", LATCHBUS_PROGRAM} +
       play_words({path, "--paused"}));
  EXPECT_TRUE(comes_to_show("[--------------------] 0.0 / 7200.0 s  0 messages  paused"));
  tmux({"send-keys", "n", "n"});
  EXPECT_TRUE(comes_to_show("[##########----------] 3600.0 / 7200.0 s  2 messages  paused"));
  EXPECT_EQ(text_of(copy.get("a")), "2");
  tmux({"send-keys", "Space"});
  EXPECT_TRUE(comes_to_show("3 messages  space: pause"));
  tmux({"send-keys", "q"});
  EXPECT_TRUE(eventually([&] { return tmux({"list-sessions"}).empty(); }));
}

TEST_F(Play, IsResumedByASignal) {
  write_lines({{"a", 0, "1"}});
  Program player = start({"play", path, "--bus", "fresh", "--paused"});
  ASSERT_TRUE(eventually([&] { return Bus::names(bus.options().directory).size() == 3; }));
  const Bus fresh = Bus::open("fresh", bus.options());
  EXPECT_FALSE(fresh.get("a"));
  kill(player.child().pid(), SIGUSR1);
  EXPECT_THAT(player.finish(), Prints("1\n"));
}

TEST_F(Play, InfoListsWhatAFileHasAsSafeText) {
  write_lines({{"a", 0, "1"}, {"a", 2000, "2"}, {"\x1b[2J", 2000, "3"}});
  EXPECT_THAT(
      run({"play", path, "--info", "--bus", "typo"}),
      Prints(AllOf(HasSubstr("start        2023-11-14T22:13:20.000000000Z\n"
                             "duration     2 s\n"
                             "messages     3\n"),
                   HasSubstr("compression zstd, indexed"),
                   ContainsRegex("\na +2 +1(.0)?/s +json +-\n"), testing::Not(HasSubstr("\x1b")))));
  EXPECT_THAT(run({"buses"}), Prints("copy\ntest\n"));
}

TEST_F(Play, ATopicThatCannotBeAKeyIsRenamedWithARemark) {
  write_lines({{"$SYS/a+b#", 0, "1"}, {"", 1, "2"}});
  Subscriber subscriber = listen();
  EXPECT_THAT(run(play_words({path})), FieldsAre(0, "2\n", HasSubstr("played as \"_SYS/a_b_\"")));
  EXPECT_THAT(texts_of(drain(subscriber)), ElementsAre("_SYS/a_b_=1", "_=2"));
}

TEST_F(Play, AMistakeNamesItsCauseAndCreatesNoBus) {
  write_lines({{"a", 0, "1"}, {"b", 1000, "2"}});
  const Words typo{"--bus", "typo", "play"};
  EXPECT_THAT(run(typo + Words{files.path() / "absent"}), Exits(2, "No such file"));
  EXPECT_THAT(run(typo + Words{write_file("text", "a,b\n")}), Exits(2, "not an MCAP file"));
  EXPECT_THAT(run(typo + Words{"/dev/null"}), Exits(2, "not a plain file"));
  EXPECT_THAT(run(typo + Words{path, "--keys", "c"}), Exits(1, "--info lists them"));
  EXPECT_THAT(run(typo + Words{path, "--from", "2"}), Exits(2, "lasts 1.000 s"));
  EXPECT_THAT(run(typo + Words{path, "--from", "1", "--to", "0"}), Exits(2, "before --from"));
  EXPECT_THAT(run(typo + Words{path, "--from", "noon"}), Exits(2, "seconds from the start"));
  EXPECT_THAT(run(typo + Words{path, "--prefix", "#"}), Exits(2, "#"));
  EXPECT_THAT(run({"buses"}), Prints("copy\ntest\n"));

  copy.publisher<char>("b").publish('x');
  EXPECT_THAT(run(play_words({path, "--flat-out"})),
              AllOf(Exits(2, "cannot play \"b\""), Exits(2, "Played 1 message")));
  EXPECT_EQ(text_of(copy.get("b")), "x");
}

TEST_F(Play, DamageIsAnErrorWithItsOffsetAndCanBePassed) {
  write_lines({{"a", 0, std::string(99, '1')},
               {"a", 1, std::string(99, '2')},
               {"a", 2, std::string(99, '3')},
               {"a", 3, "4"}});
  const mcap::Span span = mcap::Reader(path).contents().spans.at(1);
  std::string bytes = bytes_in(path);
  bytes[span.offset + span.length - 3] ^= 1;
  save(path, bytes);
  EXPECT_THAT(run(play_words({path})),
              AllOf(Exits(2, "damaged at byte " + std::to_string(span.offset)),
                    Exits(2, "Played 1 message")));
  EXPECT_THAT(run(play_words({path, "--from", "3ms"})), Prints("2\n"));
}

TEST_F(Play, NoChangeToAChannelOrAMessageDoesMoreThanRaiseAnError) {
  struct Named {
    char name[6];
    double weight;
  };
  begin_recording({"--image", "image", "--compression", "none"});
  bus->publisher<Named>("struct").publish({"ab", 1});
  bus->put_as("array", array_schema(schema_of<Named>(), schema_of<char>()),
              tools::bytes_of(std::string(48, 'a')));
  for (const char* key : {"tensor", "image"}) {
    auto publisher = bus->publisher<Tensor<std::uint8_t>>(key);
    publisher.publish(publisher.loan({2, 2, 3}));
  }
  bus->put("text", "auto");
  bus->put_as("encoded", encoded_schema("Name", {"cdr", "ros2msg", "bool a"}), {});
  EXPECT_THAT(end_recording(), Prints(testing::_));

  // With no summary and no CRC, every change reaches the decoders.
  const mcap::Span last = mcap::Reader(path).contents().spans.back();
  std::string seed = bytes_in(path).substr(0, last.offset + last.length);
  const std::vector<mcap::Span> spans = mcap::Reader(path).contents().spans;
  for (const mcap::Span& span : spans) seed.replace(span.offset + 33, 4, 4, '\0');

  std::mt19937_64 random(test_seed());
  int values = 0;
  for (int round = 0; round < (is_torture() ? 100'000 : 1000); ++round) {
    std::string bytes = seed;
    for (int change = 0; change < 2; ++change) {
      const std::uint64_t byte = random() % 2 == 0 ? random() : '0' + random() % 10;
      bytes[8 + random() % (bytes.size() - 8)] = static_cast<char>(byte);
    }
    save(path, bytes);
    try {
      tools::recording::Playlist playlist({path}, {});
      mcap::Cursor cursor(playlist.files(), {});
      while (const std::optional<mcap::Found> found = cursor.next()) {
        playlist.value_of(*found, *playlist.track_of(*found->channel));
        ++values;
      }
    } catch (const mcap::Damaged& damage) {
      ASSERT_THAT(damage.what(), HasSubstr("at byte"));
    }
  }
  EXPECT_GT(values, 1000);
}

}  // namespace
}  // namespace latchbus::test
