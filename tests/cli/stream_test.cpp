// The commands for what is kept on disk: streams, durables and stored keys.
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "cli/program.hpp"
#include "common/json.hpp"
#include "support/environment.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;

struct Order {
  int quantity;
};
LATCHBUS_DESCRIBE(Order, quantity);

class Streams : public CommandLine {
 protected:
  Streams() {
    EXPECT_THAT(run({"init", "--store-dir", store_}), Prints(""));
    EXPECT_THAT(run({"stream", "create", "orders", "orders/#", "--segment-bytes", "1M"}),
                Prints(""));
    bus->publisher<Order>("orders/1").publish({5});
    bus->put("elsewhere", "x");
    bus->put("orders/2", R"({"quantity":70})");
    bus->erase("orders/2");
  }
  // The store must outlast the bus's last look at it.
  ~Streams() override { remove_bus(); }

  void remove_bus() {
    bus.skip_final_check();
    Bus::remove(ScratchBus::kName, bus.options());
  }

  Stream orders() { return bus->stream("orders"); }

  [[nodiscard]] Outcome consume(Words words, Sink sink = Sink::pipe) const {
    words.insert(words.begin(), {"consume", "orders", "--durable", "billing"});
    return run(words, "", sink);
  }

  const std::string store_ = files.path() / "store";
  const std::string first_ = "1\torders/1\t1\tcreated\t{\"quantity\":5}\n";
  const std::string second_ = "2\torders/2\t1\tcreated\t{\"quantity\":70}\n";
  const std::string third_ = "3\torders/2\t2\terased\n";
};

TEST_F(Streams, AreCreatedListedAndRemoved) {
  EXPECT_THAT(run({"stream", "create", "jobs", "--sync", "always", "--max-bytes", "1M",
                   "--until-acknowledged"}),
              Prints(""));
  EXPECT_THAT(run({"stream", "create", "orders", "--max-age", "2h"}), Prints(""));
  EXPECT_THAT(run({"stream", "ls"}),
              Prints(AllOf(HasSubstr("jobs\t\"\"\tmessages 0\tlast 0\t"),
                           HasSubstr("\tsync always\tmax-bytes 1 MiB\tuntil-acknowledged\n"),
                           HasSubstr("orders\torders/#\tmessages 3\tlast 3\t"),
                           EndsWith("\tmax-age 7200\n"))));
  EXPECT_THAT(run({"stream", "create", "orders", "other/#"}), Exits(2, "orders/#"));
  EXPECT_THAT(run({"stream", "rm", "jobs"}), Prints(""));
  EXPECT_THAT(run({"stream", "ls", "--json"}),
              Prints(StartsWith(R"({"stream":"orders","pattern":"orders/#","messages":3,)")));
}

TEST_F(Streams, AMistypedNameCreatesNothing) {
  for (const Words& words : std::vector<Words>{{"stream", "rm", "typo"},
                                               {"stream", "read", "typo"},
                                               {"stream", "append", "typo", "1"},
                                               {"stream", "replay", "typo", "--to-bus", "copy"},
                                               {"consume", "typo", "--durable", "billing"},
                                               {"durable", "ls", "typo"},
                                               {"durable", "rewind", "orders", "typo"},
                                               {"durable", "rm", "orders", "typo"},
                                               {"persist", "typo", "--undo"},
                                               {"stream", "create", "jobs", "--bus", "typo"}}) {
    EXPECT_THAT(run(words), Exits(1, "typo")) << testing::PrintToString(words);
  }
  EXPECT_THAT(bus->streams(),
              ElementsAre(testing::Field(&StreamInfo::durables, testing::IsEmpty())));
  EXPECT_THAT(run({"buses"}), Prints("test\n"));
  EXPECT_THAT(run({"init", "--bus", "bare"}), Prints(""));
  EXPECT_THAT(run({"persist", "#", "--bus", "bare"}), Exits(2, "init --store-dir"));
}

TEST_F(Streams, AreReadFromTheStartAnOffsetOrATime) {
  const auto from = [&](const std::string& place) {
    return run({"stream", "read", "orders", "--from", place});
  };
  EXPECT_THAT(run({"stream", "read", "orders"}), Prints(first_ + second_ + third_));
  EXPECT_THAT(from("3"), Prints(third_));
  EXPECT_THAT(from("end"), Prints(""));
  EXPECT_THAT(from("1h"), Prints(StartsWith(first_)));
  EXPECT_THAT(from("2001-02-03 04:05"), Prints(StartsWith(first_)));
  EXPECT_THAT(from("2200-01-01"), Prints(""));
  for (const char* bad : {"2026-02-30", "2026-01-01T25:00", "2026-01-01T10:00+1", "soon", "1.5"}) {
    EXPECT_THAT(from(bad), Exits(2, "--from")) << bad;
  }

  const std::string json =
      run({"stream", "read", "orders", "--from", "2", "--count", "1", "--json"}).out;
  std::string time = tools::parse_json(json).find("time")->text;
  EXPECT_THAT(from(time), Prints(second_ + third_));
  time.pop_back();
  EXPECT_THAT(from(time + "+00:10"), Prints(StartsWith(first_)));
  EXPECT_THAT(from(time + "-0010"), Prints(""));
  EXPECT_THAT(
      run_other({"env", "TZ=WEST1", LATCHBUS_PROGRAM, "stream", "read", "orders", "--from", time}),
      Prints(""));
}

TEST_F(Streams, AppendTouchesNoKeyAndAFollowerHearsOfIt) {
  Program follower = start({"stream", "read", "orders", "--from", "3", "--follow", "--count", "3"});
  EXPECT_EQ(follower.read_line() + '\n', third_);
  EXPECT_THAT(run({"stream", "append", "orders", "-5"}), Prints("4\n"));
  EXPECT_THAT(run({"stream", "append", "orders", "ls", "--key", "orders/9"}), Prints("5\n"));
  EXPECT_THAT(follower.finish(),
              Prints(ContainsRegex("^4\t\"\"\t0\t[a-z]+\t-5\n5\torders/9\t0\t[a-z]+\tls\n$")));
  EXPECT_FALSE(bus->get("orders/9"));
}

TEST_F(Streams, ConsumeResumesAndItsDurableIsListedRewoundAndRemoved) {
  EXPECT_THAT(consume({"--count", "1"}), Prints(first_));
  EXPECT_THAT(run({"durable", "ls"}),
              Prints("orders\tbilling\tacknowledged 1\tlag 2\tpending 0\n"));
  EXPECT_THAT(consume({"--timeout", "0"}), FieldsAre(1, second_ + third_, HasSubstr("timed out")));
  EXPECT_THAT(run({"durable", "rewind", "orders", "billing", "--from", "3"}), Prints(""));
  EXPECT_THAT(consume({"--count", "1", "--json"}),
              Prints(AllOf(HasSubstr(R"("value":null,"kind":"erased","missed":0,"offset":3,)"),
                           EndsWith("\"deliveries\":1}\n"))));
  EXPECT_THAT(run({"durable", "rm", "orders", "billing"}), Prints(""));
  EXPECT_THAT(run({"durable", "ls", "orders"}), Prints(""));
}

TEST_F(Streams, ASalvagedOneIsFoundByTimeAndReplayedPastItsGap) {
  const WallClock::time_point start = WallClock::now();
  for (int count = 0; count < 4000; ++count) bus->put("orders/3", std::string(1000, 'x'));
  bus->sync();
  remove_bus();
  std::vector<std::filesystem::path> logs;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(store_ + "/streams")) {
    if (entry.path().extension() == ".log") logs.push_back(entry.path());
  }
  std::ranges::sort(logs);
  std::filesystem::resize_file(logs.at(logs.size() - 2), 100);
  std::filesystem::resize_file(logs.at(logs.size() - 3), 100);
  const std::uint64_t lost = Bus::salvage(store_).lost;

  BusOptions options = bus.options();
  options.store_dir = store_;
  Bus source = Bus::open(ScratchBus::kName, options);
  EXPECT_EQ(source.stream("orders").read(From::at(start)).try_next().value().offset(), 4);
  EXPECT_THAT(run({"stream", "replay", "orders", "--to-bus", "copy", "--flat-out"}),
              FieldsAre(0, std::to_string(4003 - lost) + "\n",
                        HasSubstr("left out " + std::to_string(lost) + " messages")));

  StreamReader reader = source.stream("orders").read();
  std::optional<Message> after_gap = reader.try_next();
  while (after_gap.value().missed() == 0) after_gap = reader.try_next();
  EXPECT_THAT(run({"stream", "replay", "orders", "--to-bus", "copy", "--flat-out", "--from",
                   std::to_string(after_gap->offset() - 2)}),
              FieldsAre(0, testing::_, HasSubstr("left out 2 messages")));
}

TEST_F(Streams, ConsumeReportsATypeThatItsFilterDoesNotSuitAndGoesOn) {
  EXPECT_THAT(consume({"--where", "quantity > 50", "--count", "1"}), Prints(second_));
  bus->publisher<int>("orders/3").publish(5);
  bus->put("orders/4", R"({"quantity":80})");
  EXPECT_THAT(consume({"--count", "2"}),
              FieldsAre(0, HasSubstr("orders/4"), HasSubstr("'quantity'")));
}

TEST_F(Streams, ConsumePassesItsOptionsToTheDurable) {
  EXPECT_THAT(consume({"--where", "quantity > 50", "--pattern", "orders/+", "--ack-wait", "1m",
                       "--max-deliveries", "4", "--dead-letter", "failed", "--ordered-by-key",
                       "--max-pending", "16", "--count", "1"}),
              Prints(second_));
  EXPECT_THAT(
      run({"durable", "ls", "--json"}),
      Prints(EndsWith(
          R"("pattern":"orders/+","where":"quantity > 50","ack_wait":60,"max_deliveries":4,)"
          R"("dead_letter":"failed","ordered_by_key":true,"max_pending":16})"
          "\n")));
  EXPECT_THAT(run({"consume", "orders", "--durable", "late", "--from", "3", "--count", "1"}),
              Prints(third_));
}

TEST_F(Streams, ConsumeAcknowledgesNothingThatItCouldNotWrite) {
  EXPECT_THAT(consume({}, Sink::full_disk), Exits(2, "cannot write"));
  EXPECT_THAT(consume({}, Sink::closed), Exits(2, "cannot write"));
  // The first has failed twice, so the others may pass it while it backs off.
  EXPECT_THAT(consume({"--count", "3"}),
              Prints(testing::AnyOf(first_ + second_ + third_, second_ + first_ + third_,
                                    second_ + third_ + first_)));

  orders().append(std::string(kMiB / 4, 'x'));
  for (const int signal : {SIGTERM, SIGKILL}) {
    Program stuck = start({"consume", "orders", "--durable", "billing"});
    ASSERT_TRUE(eventually([&] { return stuck.output_is_full(); }));
    kill(stuck.child().pid(), signal);
    EXPECT_EQ(stuck.child().wait(), signal == SIGTERM ? 0 : 128 + SIGKILL);
    EXPECT_EQ(orders().durables().front().acknowledged, 3U);
  }
  EXPECT_THAT(consume({"--count", "1"}), Prints(StartsWith("4\t")));
}

TEST_F(Streams, BackupMakesAStoreThatAnotherBusOpens) {
  const std::string copy = files.path() / "copy";
  EXPECT_THAT(run({"backup", copy}), Prints(""));
  EXPECT_THAT(run({"backup", copy}), Exits(2, "new or empty"));
  EXPECT_THAT(run({"init", "--bus", "copy", "--store-dir", copy}), Prints(""));
  EXPECT_THAT(run({"stream", "read", "orders", "--bus", "copy"}),
              Prints(first_ + second_ + third_));
}

TEST_F(Streams, OnAFailingDiskEachCommandThatWritesThereFails) {
  if (!can_filter_system_calls()) GTEST_SKIP() << "needs seccomp";
  const std::string exported = write_file("export.jsonl", run({"export"}).out);
  const std::vector<Words> commands{{"put", "config/a", "2"},
                                    {"del", "config/a"},
                                    {"import", exported},
                                    {"stream", "append", "orders", "4"},
                                    {"stream", "replay", "orders", "--flat-out"},
                                    {"consume", "orders", "--durable", "d", "--timeout", "0"},
                                    {"configure", "#", "--history", "2"}};
  int number = 0;
  for (Words words : commands) {
    SCOPED_TRACE(testing::PrintToString(words));
    const std::string name = "bus" + std::to_string(++number);
    bus->backup(files.path() / name);
    Bus own = Bus::open(name, {.store_dir = files.path() / name,
                               .housekeeping_thread = false,
                               .directory = bus.options().directory});
    own.persist("config/#");
    own.put("config/a", "1");
    static_cast<void>(own.stream("orders").durable("d"));
    own.sync();
    words.insert(words.begin(), {"--bus", name});
    EXPECT_EQ(0, status_of([&] {
                install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
                EXPECT_THAT(run(words), FieldsAre(2, testing::_, HasSubstr("Input/output error")));
              }));
  }
  EXPECT_THAT(run({"--bus", "bus1", "put", "not/stored", "1"}), Prints("1\n"));
  EXPECT_THAT(run({"--bus", "bus1", "info"}),
              Prints(ContainsRegex("store failed +cannot sync[^\n]*Input/output error")));
  EXPECT_THAT(run({"--bus", "bus1", "info", "--json"}),
              Prints(HasSubstr(R"("store_failure":"cannot)")));
  for (const auto& [name, failed] : {std::pair("bus1", "1"), {"test", "0"}}) {
    EXPECT_THAT(
        run({"--bus", name, "info", "--prometheus"}),
        Prints(HasSubstr(std::string("latchbus_store_failed{bus=\"") + name + "\"} " + failed)));
  }
}

TEST_F(Streams, InfoShowsEarlyWritesThatTheyLackAndAStoreThatIsNotRemembered) {
  const std::string copy = files.path() / "copy";
  bus->backup(copy);
  for (const char* text : {"lost", "kept"}) {
    ASSERT_EQ(run({"--bus", "late", "put", "orders/9", text}).status, 0);
  }
  EXPECT_THAT(run_other({"env", "XDG_STATE_HOME=/proc/no_home", LATCHBUS_PROGRAM, "--bus", "late",
                         "init", "--store-dir", copy}),
              FieldsAre(0, "", AllOf(HasSubstr("lack 1 write"), HasSubstr("XDG_STATE_HOME"))));
  EXPECT_THAT(
      run({"--bus", "late", "info"}),
      Prints(AllOf(ContainsRegex("unlogged +streams lack 1 write"), HasSubstr("not remembered"))));
  EXPECT_THAT(run({"--bus", "late", "info", "--prometheus"}),
              Prints(AllOf(HasSubstr("store_unlogged_writes_total{bus=\"late\"} 1"),
                           HasSubstr("store_remembered{bus=\"late\"} 0"))));
}

TEST_F(Streams, ReplayPublishesValuesTypesAndErasesOnAnotherBus) {
  orders().append("keyless");
  Bus copy = Bus::open("copy", bus.options());
  Subscriber subscriber = copy.subscribe("#");
  EXPECT_THAT(run({"stream", "replay", "orders", "--to-bus", "copy", "--flat-out"}),
              FieldsAre(0, "3\n", HasSubstr("left out 1 message with no key")));
  const std::vector<Update> updates = drain(subscriber);
  ASSERT_EQ(updates.size(), 3U);
  EXPECT_EQ(copy.schema(updates[0]), schema_of<Order>());
  EXPECT_EQ(updates[1].text(), R"({"quantity":70})");
  EXPECT_EQ(updates[2].kind(), Kind::erased);

  copy.publisher<double>("orders/2").publish(1);
  EXPECT_THAT(run({"stream", "replay", "orders", "--to-bus", "copy"}),
              AllOf(Exits(2, "cannot replay message 2"), Exits(2, "Replayed 1 message before")));
}

TEST_F(Streams, AReplayThatFeedsItsOwnStreamSaysSoAndEnds) {
  EXPECT_THAT(
      run({"stream", "replay", "orders", "--prefix", "again/", "--from", "2", "--count", "1"}),
      Prints("1\n"));
  EXPECT_EQ(text_of(bus->get("again/orders/2")), R"({"quantity":70})");
  EXPECT_THAT(run({"stream", "replay", "orders"}),
              FieldsAre(0, "3\n", HasSubstr("feeds its own stream")));
  EXPECT_EQ(orders().info().last, 6U);
}

TEST_F(Streams, ReplayKeepsTheRecordedGapsUnlessFlatOut) {
  const Clock::time_point erased = Clock::now();
  ASSERT_TRUE(eventually([&] { return Clock::now() - erased > 50ms; }));
  bus->put("orders/3", "late");
  const Clock::time_point begun = Clock::now();
  EXPECT_THAT(run({"stream", "replay", "orders", "--prefix", "a/", "--speed", "0.5"}),
              Prints("4\n"));
  EXPECT_GE(bus->get("a/orders/3")->time() - begun, 99ms);

  Subscriber subscriber = bus->subscribe("b/#");
  Program slow = start({"stream", "replay", "orders", "--prefix", "b/", "--speed", "1e-12"});
  ASSERT_TRUE(subscriber.next(kLongWait));
  kill(slow.child().pid(), SIGINT);
  EXPECT_THAT(slow.finish(), Prints("1\n"));
}

TEST_F(Streams, TheyShowInInfoTopAndTheMetrics) {
  EXPECT_THAT(consume({"--count", "1"}), Prints(first_));
  EXPECT_THAT(run({"info"}),
              Prints(AllOf(HasSubstr(store_), ContainsRegex("stream +orders[^\n]* messages 3"),
                           ContainsRegex("durable +orders[^\n]* lag 2"))));
  EXPECT_THAT(run({"info", "--json"}),
              Prints(HasSubstr(R"("durable":"billing","acknowledged":1,"lag":2)")));
  EXPECT_THAT(
      run({"top", "--interval", "10ms"}),
      Prints(AllOf(ContainsRegex("\norders +3 +3 "), ContainsRegex("\nbilling +orders +2 +0 "))));
  const std::string metrics = run({"info", "--prometheus"}).out;
  EXPECT_THAT(
      metrics,
      HasSubstr(
          R"(latchbus_durable_lag_messages{bus="test",stream="orders",durable="billing"} 2)"));
  expect_promtool_to_accept(metrics);
}

/// These use a bus that only the command line attaches to, so that `destroy` frees its store.
class Store : public CommandLine {
 protected:
  Store() { EXPECT_THAT(on_own_bus({"init", "--store-dir", store_}), Prints("")); }

  [[nodiscard]] Outcome on_own_bus(Words words) const {
    words.insert(words.end(), {"--bus", "own"});
    return run(words);
  }

  void expect_success(const std::vector<Words>& commands) const {
    for (const Words& words : commands) {
      EXPECT_THAT(on_own_bus(words), Prints(testing::_)) << testing::PrintToString(words);
    }
  }

  /// Changes the text wherever the store holds it.
  void damage(const std::string& text) const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(store_)) {
      if (!entry.is_regular_file()) continue;
      std::fstream file(entry.path(), std::ios::in | std::ios::out | std::ios::binary);
      std::ostringstream bytes;
      bytes << file.rdbuf();
      const std::size_t place = bytes.view().find(text);
      if (place != std::string::npos) file.seekp(static_cast<std::streamoff>(place)).put('?');
    }
  }

  const std::string store_ = files.path() / "store";
};

TEST_F(Store, PersistedKeysOutliveDestroyUnlessItIsToldOtherwise) {
  expect_success({{"persist", "config/#"},
                  {"persist", "cache/#", "--sync", "always"},
                  {"put", "config/mode", "auto"},
                  {"put", "cache/a", "1"},
                  {"put", "passing", "1"},
                  {"persist", "cache/#", "--undo"},
                  {"destroy"},
                  {"init", "--store-dir", store_}});
  EXPECT_THAT(on_own_bus({"persist"}), Prints("config/#\n"));
  EXPECT_THAT(on_own_bus({"ls"}), Prints("config/mode\t1\t4\tauto\n"));
  expect_success({{"destroy", "--remove-store"}, {"init", "--store-dir", store_}});
  EXPECT_THAT(on_own_bus({"ls"}), Prints(""));

  expect_success({{"persist", "#"},
                  {"put", "a", "1"},
                  {"destroy"},
                  {"destroy", "--remove-store", "--store-dir", store_},
                  {"init", "--store-dir", store_, "--sync-interval", "1s"}});
  EXPECT_THAT(on_own_bus({"ls"}), Prints(""));
}

TEST_F(Store, SalvageSavesWhatLiesAroundTheDamage) {
  expect_success({{"stream", "create", "log", "--sync", "always", "--segment-bytes", "64K"},
                  {"stream", "append", "log", "before"},
                  {"stream", "append", "log", "the victim"},
                  {"stream", "append", "log", "after"}});
  damage("the victim");
  EXPECT_THAT(on_own_bus({"stream", "read", "log"}),
              FieldsAre(2, EndsWith("before\n"), HasSubstr(store_)));
  EXPECT_THAT(run({"salvage", store_}), Exits(2, "own"));
  expect_success({{"destroy"}});
  EXPECT_THAT(run({"salvage", store_}), Prints(EndsWith(", lost 1\n")));
  expect_success({{"init", "--store-dir", store_}});
  EXPECT_THAT(on_own_bus({"stream", "read", "log"}),
              Prints(ContainsRegex("before\n3\t[^\n]*after\n$")));
}

}  // namespace
}  // namespace latchbus::test
